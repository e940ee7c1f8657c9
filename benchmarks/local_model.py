"""A real local model does one-command tasks through `eval run`: `python -m benchmarks.local_model`.

It needs bubblewrap, and `llama-server` on the PATH or else micromamba to install it (1 GB). The model is
SmolLM2-360M-Instruct (0.7 GB), with a chat template that holds two example calls. That proves the path, and
says nothing of its skill.
"""

import json
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

from benchmarks import peers, telling

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"

TASKS = [
    {
        "id": "folder",
        "instruction": "Create a folder named reports.",
        "checks": [{"command": "test -d reports"}],
    },
    {
        "id": "copy",
        "instruction": "Copy notes.txt to backup.txt.",
        "files": {"notes.txt": "milk\n"},
        "checks": [{"command": "cat backup.txt", "stdout": "milk"}, {"state": {"untouched": ["notes.txt"]}}],
    },
    {
        "id": "count",
        "instruction": "Count the lines in parts.txt.",
        "files": {"parts.txt": "bolt\n" * 17},
        "checks": [{"answer": {"matches": r"\b17\b"}}],
    },
]

# The model calls tools only in this form, and only after two examples of it.
TEMPLATE = r"""
{%- macro turn(role, text) %}{{ '<|im_start|>' + role + '\n' + text + '<|im_end|>\n' }}{% endmacro %}
{%- macro called(name, arguments) %}
  {{- '<tool_call>\n{"name": "' + name + '", "arguments": ' + arguments + '}\n</tool_call>' }}
{%- endmacro %}
{%- macro result(text) %}{{ turn('user', '<tool_response>\n' + text + '\n</tool_response>') }}{% endmacro %}
{%- for message in messages %}
  {%- if message.role == 'system' and tools %}
    {{- turn('system', message.content + '\nYour tools:\n' + tools | tojson) }}
    {{- turn('user', 'Rename a.log to b.log.') }}
    {{- turn('assistant', called('bash', '{"command": "mv a.log b.log"}')) }}
    {{- result('exit code 0') + turn('assistant', 'I renamed the file.') }}
    {{- turn('user', 'Show the first line of hosts.cfg.') }}
    {{- turn('assistant', called('bash', '{"command": "head -n 1 hosts.cfg"}')) }}
    {{- result('exit code 0\nstdout:\nalpha') + turn('assistant', 'The first line is alpha.') }}
  {%- elif message.role == 'tool' %}
    {{- result(message.content) }}
  {%- else %}
    {{- '<|im_start|>' + message.role + '\n' + (message.content or '') }}
    {%- for call in message.tool_calls or [] %}
      {{- called(call.function.name, call.function.arguments | tojson) }}
    {%- endfor %}
    {{- '<|im_end|>\n' }}
  {%- endif %}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}
""".strip()

# From safetensors to llama.cpp's format, with no torch.
CONVERT = """
import json, sys
import gguf, numpy as np, safetensors
from huggingface_hub import hf_hub_download

def fetch(name):
    with open(hf_hub_download(sys.argv[1], name), "rb") as file:
        return file.read()

config, words = json.loads(fetch("config.json")), json.loads(fetch("tokenizer.json"))
out = gguf.GGUFWriter(sys.argv[2], "llama")
out.add_context_length(config["max_position_embeddings"])
out.add_embedding_length(config["hidden_size"])
out.add_block_count(config["num_hidden_layers"])
out.add_feed_forward_length(config["intermediate_size"])
out.add_head_count(config["num_attention_heads"])
out.add_head_count_kv(config["num_key_value_heads"])
out.add_layer_norm_rms_eps(config["rms_norm_eps"])
out.add_rope_freq_base(config["rope_theta"])
tokens = sorted(words["model"]["vocab"], key=words["model"]["vocab"].get)
special = {token["content"] for token in words["added_tokens"]}
out.add_tokenizer_model("gpt2")
out.add_tokenizer_pre("smollm")
out.add_token_list(tokens)
out.add_token_types([gguf.TokenType.CONTROL if each in special else gguf.TokenType.NORMAL for each in tokens])
out.add_token_merges([each if isinstance(each, str) else " ".join(each) for each in words["model"]["merges"]])
out.add_bos_token_id(config["bos_token_id"])
out.add_eos_token_id(config["eos_token_id"])
out.add_add_bos_token(False)
names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
half = config["hidden_size"] // config["num_attention_heads"] // 2
for name, tensor in safetensors.deserialize(fetch("model.safetensors")):
    weights = (np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16).view(np.float32)
    weights = weights.reshape(tensor["shape"])
    if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbours, not halves
        weights = weights.reshape(-1, 2, half, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
    kind = gguf.GGMLQuantizationType["Q8_0" if weights.ndim == 2 else "F32"]
    out.add_tensor(names.get_name(name, [".weight"]), gguf.quantize(weights, kind), raw_dtype=kind)
out.write_header_to_file()
out.write_kv_data_to_file()
out.write_tensors_to_file()
out.close()
"""


def server_program():
    installed = peers.CACHE / "llama.cpp/bin/llama-server"
    if program := shutil.which("llama-server") or shutil.which(installed):
        return program
    if not shutil.which("micromamba"):
        sys.exit("Put llama.cpp's llama-server on the PATH, or micromamba to install it.")
    peers.prepare(
        "micromamba", "create", "-y", "-p", installed.parents[1], "-c", "conda-forge", "llama.cpp=*=cpu*"
    )
    return installed


def weights():
    path = peers.CACHE / "smollm2-360m.gguf"
    if not path.exists():
        python = peers.installed("gguf", "safetensors", "huggingface-hub") / "python"
        peers.prepare(python, "-c", CONVERT, MODEL, path.with_suffix(".part"))
        path.with_suffix(".part").rename(path)
    return path


@contextmanager
def serving(folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "template").write_text(TEMPLATE)
    options = (
        f"--host 127.0.0.1 --port {port} --jinja --offline --threads 1 --parallel 1 --temp 0 --predict 80"
    )
    command = [
        server_program(),
        "-m",
        weights(),
        "--chat-template-file",
        folder / "template",
        *options.split(),
    ]
    with (folder / "log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            while not is_ready(port):
                if server.poll() is not None:
                    sys.exit((folder / "log").read_text()[-2000:])
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


def is_ready(port):
    with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5):
        return True
    return False


def tasks():
    with tempfile.TemporaryDirectory() as name, serving(folder := Path(name)) as url:

        def fieldlift(*arguments):
            command = [*peers.FIELDLIFT, *arguments, "--store", folder / "store.db"]
            return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

        (folder / "tasks.json").write_text(json.dumps(TASKS))
        options = f"--model smollm2-360m --base-url {url} --concurrency 1 --max-steps 4 --json"
        run = json.loads(fieldlift("eval", "run", folder / "tasks.json", *options.split()))
        for trial in run["trials"]:
            telling.progress(fieldlift("show", trial["session_id"], "--full"))
    yield "Tasks solved", f"{run['passed']} of {run['tasks']}", "At least one", run["passed"] > 0


if __name__ == "__main__":
    telling.run(__doc__, [tasks])
