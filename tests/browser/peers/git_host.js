// Serves the repositories under a folder with git's own `http-backend`, and prints a line for each request.
import { spawn } from "node:child_process";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";

// A repository whose name starts with `private` needs `credential`. `/moved/URL/…` redirects to the escaped URL.
const { port, root, credential } = JSON.parse(process.argv[2]);

async function serve(request, response) {
  const { pathname, search } = new URL(request.url, "http://localhost");
  const given = atob(request.headers.authorization?.replace("Basic ", "") ?? "");
  console.log(JSON.stringify({ path: pathname, credential: given }));
  const moved = pathname.match(/^\/moved\/([^/]+)(.*)/);
  if (moved) return response.writeHead(302, { location: decodeURIComponent(moved[1]) + moved[2] + search }).end();
  if (pathname.startsWith("/private") && given !== credential) return response.writeHead(401).end();

  const env = {
    PATH: process.env.PATH,
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_PROJECT_ROOT: root,
    GIT_HTTP_EXPORT_ALL: "1",
    GIT_PROTOCOL: request.headers["git-protocol"],
    HTTP_CONTENT_ENCODING: request.headers["content-encoding"],
    CONTENT_TYPE: request.headers["content-type"],
    PATH_INFO: pathname,
    QUERY_STRING: search.slice(1),
    REQUEST_METHOD: request.method,
  };
  const backend = spawn("git", ["http-backend"], { env, stdio: ["pipe", "pipe", "ignore"] });
  request.pipe(backend.stdin).on("error", () => {});
  const answer = await buffer(backend.stdout);
  const end = answer.indexOf("\r\n\r\n");
  const lines = answer.subarray(0, end).toString().split("\r\n");
  const { Status = "200", ...headers } = Object.fromEntries(lines.map((line) => line.split(": ")));
  response.writeHead(parseInt(Status), headers).end(answer.subarray(end + 4));
}

createServer(serve).listen(port, "127.0.0.1");
