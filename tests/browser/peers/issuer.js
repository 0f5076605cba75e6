// Signs identity tokens as a CI system does. `/token` is asked as GitHub's is; `claims` in its query overrides any.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";

import { SignJWT, exportJWK, generateKeyPair } from "jose";

const { port } = JSON.parse(process.argv[2]);
const issuer = `http://127.0.0.1:${port}`;
const [kid, own, other] = [randomUUID(), await generateKeyPair("RS256"), await generateKeyPair("RS256")];
const job = {
  sub: "repo:acme/notes:ref:refs/tags/v1",
  repository: "acme/notes",
  repository_id: "7",
  ref: "refs/tags/v1",
  sha: "5f2a9c0d1e3b4a5968778695a4b3c2d1e0f1a2b3",
  workflow_ref: "acme/notes/.github/workflows/publish.yml@refs/tags/v1",
};

const answers = {
  "/.well-known/openid-configuration": () => ({ issuer, jwks_uri: `${issuer}/keys` }),
  "/keys": async () => ({ keys: [{ ...(await exportJWK(own.publicKey)), kid }] }),
  "/token": async (query) => {
    const usual = { iss: issuer, aud: query.get("audience"), exp: Math.floor(Date.now() / 1000) + 300, jti: randomUUID() };
    const token = new SignJWT({ ...usual, ...job, ...JSON.parse(query.get("claims")) }).setProtectedHeader({ alg: "RS256", kid });
    return { value: await token.sign((query.has("forged") ? other : own).privateKey) };
  },
};

createServer(async (request, response) => {
  const url = new URL(request.url, issuer);
  response.end(JSON.stringify(await answers[url.pathname]?.(url.searchParams)));
}).listen(port, "127.0.0.1");
