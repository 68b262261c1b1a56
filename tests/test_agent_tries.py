"""How the agent leads a model that its dialogue gets nowhere with."""

from agents import BROKEN, FIXED, events, shell_recipe

pytest_plugins = ["agents"]

APPROVED = {"flags": ["--approve", "test"]}
GIVES_UP = "done"
SHOP = {
    "shop/money.py": "def rounded(x):\n    return round(x, 2)\n",
    "shop/cart.py": (
        "from shop.money import rounded\n\n\n"
        "def subtotal(items):\n    return sum(price + count for price, count in items)\n\n\n"
        "def total(items):\n    return rounded(subtotal(items))\n\n\n"
        "def label(name):\n    return name.title()\n"
    ),
    "check.py": "from shop.cart import total\n\nassert total([(10, 3)]) == 30\n",
}


def fenced(code):
    return f"Here it is:\n```\n{code}```\n"


def asked_for(handler):
    """The name of the function in a try's request; None in a dialogue."""
    messages = handler.server.requests[-1]["messages"]
    is_try = "expert programmer" in messages[0]["content"]
    return messages[1]["content"].split("function `")[1].split("`")[0] if is_try else None


def knowing(answers, asked):
    """Replies for a model that can write these functions when it is asked for one."""

    def reply(handler):
        asked.append(name := asked_for(handler))
        return fenced(answers[name]) if name in answers else GIVES_UP

    return [reply] * 60


def test_a_fault_is_followed_into_what_the_failing_function_calls(agent, mock):
    agent.add(SHOP)
    asked = []
    answers = {"subtotal": "def subtotal(items):\n    return sum(p * n for p, n in items)\n"}
    result = mock.run(agent, *knowing(answers, asked), model="openai:coder", **APPROVED)
    assert result["checks"][0]["status"] == "passed" and result["files"] == ["shop/cart.py"]
    assert next(filter(None, asked)) == "total" and "label" not in asked


def test_a_try_that_does_no_better_is_dropped(agent, mock):
    agent.add({"check.py": "from calc import add\nassert add(2, 3) == 5\n"})
    worse = BROKEN.replace("a - b", "a * b")
    result = mock.run(agent, GIVES_UP, fenced(worse), fenced(FIXED), **APPROVED)
    assert [event["parent"] for event in events(result, "generation")] == [0, 0]
    assert "a * b" not in str(mock.requests[2:]) + result["patch"] and "a + b" in result["patch"]


def test_nothing_is_exported_when_no_try_helps(agent, mock):
    agent.add({"check.py": "from calc import add\nassert add(2, 3) == 5\n"})
    replies = knowing({"add": BROKEN.replace("a - b", "0")}, [])
    result = mock.run(agent, *replies, code=1, **APPROVED)
    assert (result["limit"], result["patch"]) == ("task.max_turns", "")


def test_two_faults_behind_tests_that_stop_at_the_first(agent, mock):
    good = {
        "twice": "int twice(int n)\n{\n    return 2 * n;\n}\n",
        "half": "int half(int n)\n{\n    return n / 2;\n}\n",
    }
    test = "int main(void)\n{\n    assert(twice(3) == 6);\n    assert(half(8) == 4);\n}\n"
    agent.add(
        {
            "sums.c": "\n".join(good.values()).replace("2", "3"),
            "test.c": f'#include <assert.h>\n#include "sums.c"\n{test}',
            "Makefile": "test:\n\t@cc -o t test.c && ./t\n",
        }
    )
    result = mock.run(agent, *knowing(good, []), **APPROVED)
    assert [event["passed"] for event in events(result, "kept")] == [False, True]


def test_a_loop_is_cut_short_and_found(agent, mock):
    spin = "def settle(n):\n    while n != 1:\n        n //= 2\n    return n\n"
    agent.add({"calc.py": f"{FIXED}\n\n{spin}\n\ndef outer():\n    return settle(0)\n"})
    policy = shell_recipe("python3 -c 'import calc; calc.outer()'")
    asked = []
    replies = knowing({"settle": "def settle(n):\n    return min(n, 1)\n"}, asked)
    result = mock.run(agent, *replies, policy=policy, **APPROVED)
    assert [check["stopped_by"] for check in events(result, "check")] == ["silence", None]
    assert "add" not in asked


def test_a_check_that_sleeps_or_builds_is_no_loop(agent, mock):
    busy = "python3 -c 'import time\nwhile time.process_time() < 0.4: pass'"
    policy = shell_recipe(
        f"grep -q 'a + b' calc.py && sleep 2 && for i in 1 2 3 4; do {busy}; done"
    )
    result = mock.run(agent, GIVES_UP, fenced(FIXED), policy=policy, **APPROVED)
    assert [check["stopped_by"] for check in events(result, "check")] == [None, None]


def test_a_small_model_mends_one_line_that_it_doubts(agent, model):
    source = (
        "function sum(numbers) {\n  let total = 0;\n"
        "  for (let i = 0; i < numbers.length; i++) {\n    total -= numbers[i];\n  }\n"
        "  return total;\n}\n\nmodule.exports = { sum };\n"
    )
    test = "require('assert').equal(require('./sum').sum([1, 2]), 3);\n"
    agent.add({"sum.js": source, "sum.test.js": test})
    result = agent.run(model=model, **APPROVED)
    changed = [line for line in result["patch"].splitlines()[3:] if line[0] in "+-"]
    assert changed == ["-    total -= numbers[i];", "+    total += numbers[i];"]
    assert events(result, "model_call")[0]["text"].startswith("The model weighed")


def test_a_small_model_is_begun_on_a_new_file(agent, model):
    task = "Create greet.py with a function that prints hello."
    result = agent.run(model=model, task=task, flags=["--temp", 0, "--seed", 1])
    assert result["files"] == ["greet.py"] and "print(" in result["patch"]


def test_a_grammar_keeps_a_small_model_to_the_verbs(agent, model):
    (agent.project / "calc.py").rename(agent.project / "notes.txt")
    policy = "[task]\nmax_turns = 3"
    flags = ["--max-tokens", 24, "--seed", 1]
    agent.run(model=model, task="Tell me a joke.", policy=policy, flags=flags, code=1)
    verbs = {event["reply"].split()[0] for event in events(agent.audit(), "model_call")}
    assert verbs and verbs <= {"read", "list", "search", "edit", "write", "delete", "diff"}
