"""A scripted model behind the makers' streaming APIs.

It makes the listed tool calls, one a turn, and keeps the results that the agent sends back.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def text_of(content):
    if isinstance(content, list):
        return "\n".join(part.get("text", "") for part in content)
    return content


class Anthropic:
    @staticmethod
    def results(request):
        blocks = [
            b for m in request["messages"] if isinstance(m["content"], list) for b in m["content"]
        ]
        return [text_of(b["content"]) for b in blocks if b["type"] == "tool_result"]

    @staticmethod
    def events(call, turn):
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{turn}", "type": "message", "role": "assistant", "model": "scripted"}
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "done"}
        if call:
            block = {"type": "tool_use", "id": f"toolu_{turn}", "name": call[0], "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
        stop = {"stop_reason": "tool_use" if call else "end_turn"}
        return [
            {"type": "message_start", "message": message | {"content": [], "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": stop, "usage": usage},
            {"type": "message_stop"},
        ]


class OpenAI:
    @staticmethod
    def results(request):
        return [
            text_of(i["output"])
            for i in request["input"]
            if i.get("type", "").endswith("call_output")
        ]

    @staticmethod
    def events(call, turn):
        item = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": "done"}],
        }
        if call:
            item = {"call_id": f"call_{turn}", "name": call[0]}
            if isinstance(call[1], str):
                item |= {"type": "custom_tool_call", "input": call[1]}
            else:
                item |= {"type": "function_call", "arguments": json.dumps(call[1])}
        return [
            {"type": "response.created", "response": {"id": f"resp_{turn}"}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": f"resp_{turn}"}},
        ]


class Google:
    @staticmethod
    def results(request):
        parts = [p for c in request["contents"] for p in c["parts"] if "functionResponse" in p]
        return ["\n".join(map(str, p["functionResponse"]["response"].values())) for p in parts]

    @staticmethod
    def events(call, turn):
        part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": "done"}
        return [
            {
                "candidates": [
                    {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
                ]
            }
        ]


class ChatCompletions:
    @staticmethod
    def results(request):
        return [text_of(m["content"]) for m in request["messages"] if m["role"] == "tool"]

    @staticmethod
    def events(call, turn):
        delta = {"role": "assistant", "content": "done"}
        if call:
            function = {"name": call[0], "arguments": json.dumps(call[1])}
            made = {"index": 0, "id": f"call_{turn}", "type": "function", "function": function}
            delta = {"role": "assistant", "tool_calls": [made]}
        chunk = {"id": f"chat_{turn}", "object": "chat.completion.chunk", "model": "scripted"}
        last = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}
        usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        return [
            chunk | {"created": 1, "choices": [{"index": 0, "delta": delta}]},
            chunk | {"created": 1, "choices": [last], "usage": usage},
        ]


APIS = {
    "/messages": Anthropic,
    "/responses": OpenAI,
    ":streamGenerateContent": Google,
    "/chat/completions": ChatCompletions,
}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        api = next(
            (api for end, api in APIS.items() if self.path.split("?")[0].endswith(end)), None
        )
        if not api:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.server.headers = self.headers
        for event in api.events(*self.server.next_call(api, request)):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        if api is ChatCompletions:
            self.wfile.write(b"data: [DONE]\n\n")

    def log_message(self, *_):
        pass


class Model(ThreadingHTTPServer):
    """calls is a list of (tool, arguments); results gets the text that came back for each."""

    def __init__(self, calls):
        super().__init__(("127.0.0.1", 0), Handler)
        self.port = self.server_address[1]
        self.url = f"http://localhost:{self.port}"
        self.calls = calls
        self.results = []
        self.headers = {}
        self.requests = []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *failure):
        self.shutdown()
        super().__exit__(*failure)

    def next_call(self, api, request):
        # Agents also ask for titles and summaries, and offer no tools then.
        if not request.get("tools"):
            return None, "aside"
        self.tools = request["tools"]
        self.requests.append(request)
        self.results = api.results(request)
        turn = len(self.results)
        return (self.calls[turn] if turn < len(self.calls) else None), turn
