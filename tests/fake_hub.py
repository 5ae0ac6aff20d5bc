"""As much of the Hub as the real client needs to push and to load, on loopback."""

import base64
import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse

TOKEN = "hf_made_up_for_tests"


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Requests)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.created, self.files, self.commits = {}, {}, []
        self.refuse_commits = 0


class Requests(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, body, status=200, **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in (headers | {"Content_Length": len(body)}).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def do_POST(self):
        hub, path, body = self.server, urlparse(self.path).path, self.rfile.read(int(self.headers["Content-Length"]))
        if path == "/api/validate-yaml":
            return self.answer({})
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.answer({"error": "Invalid credentials"}, 401)
        if path == "/api/repos/create":
            request = json.loads(body)
            repo = f"{request['organization']}/{request['name']}"
            status = 409 if repo in hub.created else 200
            hub.created.setdefault(repo, request)
            return self.answer(
                {"url": f"{hub.url}/{'spaces/' if request.get('type') == 'space' else ''}{repo}"}, status
            )
        repo, action = re.match(r"/api/\w+/([^/]+/[^/]+)/(\w+)/", path).groups()
        if action == "preupload":
            files = json.loads(body)["files"]
            return self.answer(
                {"files": [{"path": f["path"], "uploadMode": "regular", "shouldIgnore": False} for f in files]}
            )
        if hub.refuse_commits:
            hub.refuse_commits -= 1
            return self.answer({"error": "Storage limit reached"}, 403)
        lines = [json.loads(line) for line in body.splitlines()]
        files = {
            line["value"]["path"]: base64.b64decode(line["value"]["content"]) for line in lines if line["key"] == "file"
        }
        hub.files.setdefault(repo, {}).update(files)
        hub.commits.append(files)
        return self.answer({"commitUrl": f"{hub.url}/{repo}/commit/{self.sha}", "commitOid": self.sha})

    def do_GET(self):
        path = unquote(urlparse(self.path).path)
        if path.endswith("/auth-check/write"):
            return self.answer({}, 200 if self.headers["Authorization"] == f"Bearer {TOKEN}" else 403)
        if match := re.fullmatch(r"/([^/]+/[^/]+)/resolve/[^/]+/(.+)", path):
            content = self.server.files.get(match[1], {}).get(match[2])
            if content is not None:
                return self.answer(content, ETag=hashlib.sha1(content).hexdigest(), X_Repo_Commit=self.sha)
        elif match := re.fullmatch(r"/api/\w+/([^/]+/[^/]+)(/revision/[^/]+|/tree/[^/]+)?", path):
            files = self.server.files.get(match[1], {})
            if (match[2] or "").startswith("/tree"):
                return self.answer(
                    [
                        {"type": "file", "path": n, "size": len(c), "oid": hashlib.sha1(c).hexdigest()}
                        for n, c in files.items()
                    ]
                )
            return self.answer({"id": match[1], "sha": self.sha, "siblings": [{"rfilename": name} for name in files]})
        return self.answer({}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=self.sha)

    do_HEAD = do_GET

    @property
    def sha(self):
        return f"{len(self.server.commits):040x}"
