"""As much of W&B's server as the real client needs, on the loopback interface."""

import gzip
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd


class Server(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.runs, self.deleted, self.views = {}, set(), {}
        self.files, self.committed, self.seconds_a_file = {}, set(), 0
        self.status = self.upload_status = 200
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def cells(self):
        return [run for run in list(self.runs.values()) if run.get("jobType") == "cell"]

    def delete(self, run):
        self.deleted.add(self.runs.pop(run["name"])["name"])

    def answer(self, operation, given):
        if operation == "UpsertBucket":
            return self.upsert(given)
        if operation == "RunResumeStatus":
            return {"model": {"id": "p", "name": given["project"], "bucket": self.resumed(given["name"])}}
        if operation == "CreateRunFiles":
            files = [{"name": name, "uploadUrl": f"{self.url}/upload"} for name in given["files"]]
            return {"createRunFiles": {"runID": given["run"], "uploadHeaders": [], "files": files}}
        if operation == "ArtifactType":
            return {"project": {"artifact": None}}
        if "Artifact" in operation:
            return self.artifact(operation, given)
        if operation == "ClientIDMapping":
            return {"clientIDMapping": {"serverID": given["clientID"]}}
        if operation == "View":
            views = [{"node": view} for view in self.views.values() if view["name"] == given["viewName"]]
            return {"project": {"allViews": {"edges": views}}}
        if operation == "UpsertView2":
            view = given | {"id": given.get("id") or f"view{len(self.views)}", "updatedAt": None}
            self.views[view["id"]] = view
            return {"upsertView": {"view": view, "inserted": "id" not in given}}
        user = {"id": "u", "entity": "me", "username": "me", "name": "me", "email": "", "admin": False, "flags": "{}"}
        return {"viewer": user | {"deletedAt": None, "teams": {"edges": []}, "apiKeys": {"edges": []}}}

    def artifact(self, operation, given):
        """Ask for every file of an artifact, and note it as committed only when the client says so."""
        if operation == "CreateArtifact":
            sequence = {"id": "s", "latestArtifact": None}
            made = {"id": given["input"]["artifactCollectionName"], "state": "PENDING", "artifactSequence": sequence}
            return {"createArtifact": {"artifact": made}}
        if operation == "CreateArtifactFiles":
            files = given["input"]["artifactFiles"]
            where = [
                {"uploadUrl": f"{self.url}/files/{one['name']}", "artifact": {"id": one["artifactID"]}} for one in files
            ]
            return {
                "createArtifactFiles": {"files": {"edges": [{"node": one | {"uploadHeaders": []}} for one in where]}}
            }
        if operation == "CommitArtifact":
            self.committed.add(given["artifactID"])
            return {"commitArtifact": {"artifact": {"id": given["artifactID"], "digest": ""}}}
        manifest = {"id": "m", "file": {"id": "f", "uploadUrl": f"{self.url}/upload", "uploadHeaders": []}}
        return {operation[0].lower() + operation[1:]: {"artifactManifest": manifest}}

    def table(self, name):
        """Return the table that was last uploaded under this name."""
        content = json.loads(self.files[f"{name}.table.json"])
        return pd.DataFrame(content["data"], columns=content["columns"])

    def upsert(self, given):
        name = given.get("name") or given["id"]
        run = self.runs.setdefault(name, {"name": name, "history": [], "summary": {}, "config": "{}", "tags": []})
        run |= {key: value for key, value in given.items() if value is not None}
        project = {"id": "p", "name": run["project"], "entity": {"id": "e", "name": run.get("entity") or "me"}}
        bucket = {"id": name, "name": name, "displayName": run.get("displayName"), "project": project}
        return {"upsertBucket": {"bucket": bucket | {"historyLineCount": len(run["history"])}}}

    def resumed(self, name):
        if run := self.runs.get(name):
            counts = {"historyLineCount": len(run["history"]), "eventsLineCount": 0, "logLineCount": 0}
            tails = {"historyTail": json.dumps(list(map(json.dumps, run["history"][-1:]))), "eventsTail": "[]"}
            kept = {key: run.get(key) for key in ("name", "config", "tags", "displayName")}
            return (
                kept
                | counts
                | tails
                | {"id": name, "summaryMetrics": json.dumps(run["summary"]), "wandbConfig": '{"t": 1}'}
            )

    def stream(self, name, files):
        run = self.runs[name]
        run["history"] += map(json.loads, files.get("wandb-history.jsonl", {}).get("content", []))
        for summary in files.get("wandb-summary.json", {}).get("content", []):
            run["summary"] = json.loads(summary)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = json.loads(gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body)
        server = self.server
        if server.status != 200:
            return self.reply({}, server.status)
        if self.path.endswith("file_stream"):
            if server.upload_status == 200:
                server.stream(self.path.split("/")[-2], request.get("files") or {})
            return self.reply({"exitcode": None, "limits": {}}, server.upload_status)
        operation, given = re.search(r"(?:query|mutation) (\w+)", request["query"])[1], request.get("variables") or {}
        if operation == "UpsertBucket" and given.get("name") in server.deleted:
            message = f"run {given['name']} was previously created and deleted; try a new run id"
            return self.reply({"errors": [{"message": message}]}, 409)
        self.reply({"data": server.answer(operation, given)})

    def do_PUT(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path.startswith("/files/"):
            time.sleep(self.server.seconds_a_file)
            self.server.files[self.path.removeprefix("/files/")] = body
        self.reply({})

    def reply(self, content, status=200):
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
