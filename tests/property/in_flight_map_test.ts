import assert from "node:assert/strict";
import * as fc from "fast-check";
import { InFlightMap, InFlightSet } from "../../src/lib/in_flight_map.ts";
import { assertProperty } from "../support/property.ts";

Deno.test("an InFlightMap has the entries and the order of a Map", () =>
  assertProperty(fc.property(fc.array(fc.tuple(fc.boolean(), fc.nat(20))), (operations) => {
    const [actual, expected] = [new InFlightMap(), new Map()];
    for (let round = 0; round < 200; round++) {
      for (const [isInsertion, key] of operations) {
        if (isInsertion) { for (const map of [actual, expected]) map.set(key, round); }
        else assert.equal(actual.delete(key), expected.delete(key));
      }
    }
    assert.deepEqual(
      [actual.size, [...actual.keys()], [...actual.values()]],
      [expected.size, [...expected.keys()], [...expected.values()]],
    );
  })));

Deno.test("an iteration skips a value that is deleted after the set was copied", () => {
  const set = new InFlightSet();
  for (const value of ["first", "deleted", "last"]) set.add(value);
  const visited = [];
  for (const value of set) {
    visited.push(value);
    for (let index = 0; index < 1000; index++) set.add(index);
    set.delete("deleted");
  }
  assert.deepEqual(visited, ["first", "last"]);
});
