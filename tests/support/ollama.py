"""A real Ollama server with small models from Hugging Face."""

import os
import shutil
import subprocess
from contextlib import contextmanager

from tests.support.programs import answers, free_port, missing, program, running, wait_until

FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
CHATML = """{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""


@contextmanager
def serving(home, models, template=CHATML):
    """`models` are repositories, by the name that each gets. Gives the address."""
    executable, host = program("ollama"), f"127.0.0.1:{free_port()}"
    from huggingface_hub import hf_hub_download

    try:
        for each in models.values():
            hf_hub_download(each, "config.json")
    except OSError as error:
        missing(f"a model can't be downloaded: {error}")

    (home := home.absolute()).mkdir(exist_ok=True)
    env = os.environ | {"HOME": str(home), "OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1"}
    settings = 'PARAMETER stop "<|im_end|>"\nPARAMETER num_thread 1\n'
    with (
        (home / "log").open("w") as log,
        running([executable, "serve"], env=env, stdout=log, stderr=log),
    ):
        wait_until(lambda: answers(f"http://{host}/api/tags"))
        for name, repository in models.items():
            (folder := home / name).mkdir()
            for file in FILES:
                shutil.copy(hf_hub_download(repository, file), folder / file)
            (folder / "Modelfile").write_text(f'FROM .\nTEMPLATE """{template}"""\n{settings}')
            create = [executable, "create", name, "-q", "q8_0"]
            subprocess.run(create, cwd=folder, env=env, check=True, stdout=log, stderr=log)
        yield f"http://{host}"
    shutil.rmtree(home)
