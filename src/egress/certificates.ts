/** Issues the certificate with which the proxy terminates TLS for one `command` server. */
// @peculiar/x509 requires this polyfill.
import "reflect-metadata";
import * as x509 from "@peculiar/x509";
import { isIP } from "node:net";
import { DAY_MS } from "../lib/units.ts";
import type { SandboxCertificates } from "../protocol/ipc/egress.ts";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
/** It has to outlast the sandbox, after which nothing trusts it. */
const VALIDITY_DAYS = 3650;

/**
 * Creates a CA, and a certificate for `hostnames` that it signs. The CA's key is discarded, so it never signs another.
 * Python's strict verification requires the key identifiers and usages.
 */
export async function issueCertificates(hostnames: string[]): Promise<SandboxCertificates> {
  const generateKeys = (isExtractable: boolean) =>
    crypto.subtle.generateKey(ALGORITHM, isExtractable, ["sign", "verify"]);
  const [authorityKeys, serverKeys] = await Promise.all([generateKeys(false), generateKeys(true)]);
  const commonFields = {
    issuer: "CN=Bulkhead sandbox CA",
    signingKey: authorityKeys.privateKey,
    signingAlgorithm: ALGORITHM,
    notBefore: new Date(Date.now() - DAY_MS),
    notAfter: new Date(Date.now() + VALIDITY_DAYS * DAY_MS),
  };
  const authority = await x509.X509CertificateGenerator.create({
    ...commonFields,
    subject: commonFields.issuer,
    publicKey: authorityKeys.publicKey,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
      await x509.SubjectKeyIdentifierExtension.create(authorityKeys.publicKey),
    ],
  });
  const server = await x509.X509CertificateGenerator.create({
    ...commonFields,
    subject: "CN=Bulkhead egress proxy",
    publicKey: serverKeys.publicKey,
    extensions: [
      new x509.SubjectAlternativeNameExtension(
        hostnames.map((value): x509.JsonGeneralName => ({ type: isIP(value) ? x509.IP : x509.DNS, value })),
      ),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
      await x509.AuthorityKeyIdentifierExtension.create(authorityKeys.publicKey),
    ],
  });
  const key = x509.PemConverter.encode(
    await crypto.subtle.exportKey("pkcs8", serverKeys.privateKey),
    "PRIVATE KEY",
  );
  return { authority: authority.toString("pem"), server: { cert: server.toString("pem"), key } };
}
