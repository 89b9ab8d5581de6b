/** An HTTPS server on loopback whose certificate is signed by a private CA. */
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { shouldSkipSuite } from "./server.ts";

export const isOpensslMissing = () =>
  shouldSkipSuite("openssl", spawnSync("openssl", ["version"]).status === 0);

/** Returns `{cert, key}` for 127.0.0.1. Writes the certificate of its new CA to `<directory>/<caName>.pem`. */
export function createCertificate(directory, caName) {
  const issueCertificate = (name, options) =>
    spawnSync("openssl", [
      ...`req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=${name}`.split(" "),
      ...["-keyout", `${name}.key`, "-out", `${name}.pem`, ...options],
    ], { cwd: directory });
  issueCertificate(caName, ["-addext", "keyUsage=critical,keyCertSign"]);
  issueCertificate(`${caName}-site`, [
    ...["-CA", `${caName}.pem`, "-CAkey", `${caName}.key`],
    ...["-addext", "basicConstraints=CA:FALSE", "-addext", "subjectAltName=IP:127.0.0.1"],
  ]);
  const [cert, key] = ["pem", "key"].map((extension) =>
    Deno.readTextFileSync(join(directory, `${caName}-site.${extension}`))
  );
  return { cert, key };
}

/** Answers every request with "hi", under the certificate of `createCertificate`. */
export function startTlsServer(directory, caName) {
  const { cert, key } = createCertificate(directory, caName);
  return Deno.serve({ hostname: "127.0.0.1", port: 0, cert, key, onListen() {} }, () => new Response("hi"));
}
