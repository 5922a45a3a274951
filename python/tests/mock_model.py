"""A stand-in for an OpenAI-compatible provider, on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USAGE = {"prompt_tokens": 100, "completion_tokens": 50, "total_tokens": 150}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        model = request["model"]
        self.server.calls.append(model)
        fault = self.server.faults.get(model)
        common = {"id": "1", "created": 1, "model": model}
        if isinstance(fault, int):
            return self.reply(fault, "application/json", json.dumps({"error": {"message": "simulated"}}))
        message = {"role": "assistant", "content": f"Hello from {model}"}
        if not request.get("stream"):
            choice = {"index": 0, "message": message, "finish_reason": "stop"}
            body = {**common, "object": "chat.completion", "choices": [choice], "usage": USAGE}
            return self.reply(200, "application/json", json.dumps(body))
        common["object"] = "chat.completion.chunk"
        events = [
            {**common, "choices": [{"index": 0, "delta": message}]},
            {**common, "choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]},
            {**common, "choices": [], "usage": USAGE},
        ]
        if fault == "mid-stream":
            events[1:] = [{"error": {"message": "simulated", "code": 500}}]
        lines = [*map(json.dumps, events), "[DONE]"]
        self.reply(200, "text/event-stream", "".join(f"data: {line}\n\n" for line in lines))

    def reply(self, status, content_type, body):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


class MockModel(ThreadingHTTPServer):
    """`faults` gives an HTTP status, or "mid-stream", by model. `calls` lists the models that were asked."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.faults, self.calls = {}, []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
