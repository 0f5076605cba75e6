// Takes webhooks, has the Standard Webhooks library check them, and prints a line for each.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

import { Webhook } from "standardwebhooks";

const { port, secretFile } = JSON.parse(process.argv[2]);

createServer(async (request, response) => {
  const body = await text(request);
  let verified = true;
  try {
    new Webhook(readFileSync(secretFile, "utf8")).verify(body, request.headers);
  } catch {
    verified = false;
  }
  console.log(JSON.stringify({ path: request.url, id: request.headers["webhook-id"], verified, body: JSON.parse(body) }));
  response.writeHead(request.url === "/moved" ? 307 : 204, { location: "/elsewhere" }).end();
}).listen(port, "127.0.0.1");
