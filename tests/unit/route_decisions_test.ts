/** The gateway calls `assertRoutesDecided` at start-up, so a route with no decision fails every end-to-end test. */
import assert from "node:assert/strict";
import { assertRoutesDecided } from "../../src/gateway/authorization/apply_route_decisions.ts";

const createRoutes = (...routes) =>
  routes.map((route) => ({ method: route.split(" ")[0], path: route.split(" ")[1] }));

Deno.test("listed routes, and any authenticated route under /api/admin/, have a decision", () => {
  assertRoutesDecided(createRoutes("GET /healthz"), createRoutes("GET /api/tools", "PUT /api/admin/new"));
});

Deno.test("a new path or method has no decision", () => {
  for (const route of ["GET /api/new", "DELETE /api/tools"]) {
    assert.throws(() => assertRoutesDecided([], createRoutes(route)), new RegExp(route));
  }
});

Deno.test("the decision of an authenticated route does not apply if it is registered as open", () => {
  for (const route of ["GET /api/tools", "GET /api/admin/users"]) {
    assert.throws(() => assertRoutesDecided(createRoutes(route), []), new RegExp(route));
  }
});
