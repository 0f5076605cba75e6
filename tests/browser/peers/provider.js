// A certified OpenID provider. Its people are read from a file at each sign-in, and its key is new at each start.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";

import Provider from "oidc-provider";

const { port, people, redirectUri, secret } = JSON.parse(process.argv[2]);
const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "plugyard", client_secret: secret, redirect_uris: [redirectUri] }],
  claims: { openid: ["sub"], email: ["email", "email_verified"], groups: ["groups"] },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...JSON.parse(readFileSync(people))[sub] }) }),
  jwks: { keys: [{ ...key, kid: randomUUID() }] },
  pkce: { required: () => true },
});

async function signIn(request, response) {
  const accountId = new URL(request.url, provider.issuer).searchParams.get("account");
  if (!accountId) {
    response.setHeader("content-type", "text/html");
    return response.end('<form><label>Account <input name="account"></label><button>Continue</button></form>');
  }
  const grant = new provider.Grant({ accountId, clientId: "plugyard" });
  grant.addOIDCScope("openid email groups");
  await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
}

const answer = provider.callback();
createServer((request, response) => (request.url.startsWith("/interaction/") ? signIn : answer)(request, response)).listen(port, "127.0.0.1");
