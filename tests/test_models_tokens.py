"""An imported chat model cuts text into the tokens that its publisher's tokenizer makes."""

import json
import subprocess

import pytest

from conftest import TEST_MODEL
from harness import DEPS

PUBLISHED = DEPS / "test-published"
TEXTS = {
    "english": "The Master DOESN'T keep ledgers; she's kept 3 (or 1,024.50?) -- e.g. “these”…",
    "python": 'def f(s):\n    return [x**2 for x in s if x % 2]  # odd\n\n\n\tprint(f"{1:>4}")\n',
    "c": '#include <stdio.h>\r\nint main(void) { return printf("%d\\n", 0x7fff) >= 12345; }',
    "spaces": "  two before,   three between,\u00a0one unbreakable \n \n and two after  ",
    "emoji": "An owl 🦉, a family 👨‍👩‍👧‍👦, a flag 🇯🇵 and a thumb 👍🏽!",
    "accents": "Grüße aus KÖLN, où l'Été dure; ¿mañana? Łódź, Ångström, İstanbul, Việt Nam",
    "combining": "cafe\u0301 in Ko\u0308ln",
    "greek": "Η γρήγορη καφέ αλεπού πηδά πάνω από τον σκύλο.",
    "russian": "Съешь ещё этих мягких французских булок, да выпей чаю.",
    "arabic": "مَرْحَبًا، ما هي عاصمة فرنسا؟ ١٢٣",
    "hebrew": "מהי בירת צרפת? שלום עולם",
    "hindi": "फ़्रांस की राजधानी क्या है? मुझे नहीं पता।",
    "thai": "เมืองหลวงของฝรั่งเศสคือที่ไหน",
    "chinese": "法国的首都是哪里？我不知道。",
    "japanese": "フランスの首都はどこですか。パリだと思います。",
    "korean": "프랑스의 수도는 어디입니까? 파리입니다.",
}


def token_ids(gguf_file, text):
    command = [DEPS / "llama/bin/llama-tokenize", "-m", gguf_file, "--stdin", "--ids"]
    command += ["--no-escape", "--log-disable"]
    return json.loads(subprocess.check_output(command, input=text.encode()))


def test_the_chat_model_gives_the_publishers_token_ids(model):
    tokenizers = pytest.importorskip("tokenizers")
    from huggingface_hub import hf_hub_download

    file = hf_hub_download(TEST_MODEL.split(":")[0], "tokenizer.json", cache_dir=PUBLISHED)
    text = "<|im_start|>user\n" + "\n".join(TEXTS.values()) + "<|im_end|>\n"
    assert token_ids(model, text) == tokenizers.Tokenizer.from_file(file).encode(text).ids
