"""How soon `vpdm serve` refuses the costliest bodies that we know of, in what memory, and how /health fares meanwhile.

python -m benchmarks.refusals [HOME [PART_OF_A_NAME]]

Without a home it fits a small model to simulated answers. It needs Linux, and kills a server whose resident memory
passes the cap. The exit status is 1 unless every body was refused in time.
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

from tabulate import tabulate

from vpdm_pipeline.cli.processes import LOOPBACK, free_port, is_listening
from vpdm_pipeline.serving.guard import MAX_BODY

CAP, SECONDS, MOST = 10**9, 2, 1_000_000
FULL = '{"learner":"u%(few)d","word":"Wé%(i)d","format":"F1","correct":1,"timestamp":"%(iso)s","event":"%(i)x"}'
NUMBERS = '{"learner":%(few)d,"word":%(i)d,"format":1,"correct":1,"timestamp":%(i)d.5,"question":%(i)d,"event":%(i)d}'
WIDE = '{{"word":1,"correct":1,{}}}'.format(",".join(f'"{name}":1' for name in "abcdefghijklmnopq"))
BRIEF, BAD = '{"learner":"u%(few)d","word":"w%(i)d","correct":1}', '{"learner":"u1","word":"a","correct":7}'


def rows(row: str, last: str = "", count: int = MOST) -> str:
    def values(i: int) -> dict[str, object]:
        return {"i": i, "few": i % 900, "iso": time.strftime("%FT%TZ", time.gmtime(1_700_000_000 + i))}

    return "[" + ",".join([*(row % values(i) for i in range(count - bool(last))), *filter(None, [last])]) + "]"


def filled(start: str, unit: str, end: str) -> str:
    return start + unit * ((MAX_BODY - len((start + end).encode())) // len(unit.encode())) + end


def answers(listed: str, rest: str = "") -> str:
    return f'{{"answers":{listed}{rest}}}'


def text(content: str, **rest: object) -> str:
    return json.dumps({"text": content, **rest})


BODIES: dict[str, tuple[str, Callable[[], str]]] = {
    "a million empty objects": ("diagnose", lambda: answers(rows("{}"))),
    "empty objects to the limit": ("predict", lambda: filled('{"queries":[', "{},", "{}]}")),
    "too many answers": ("review", lambda: filled('{"answers":[', '{"word":1,"correct":1},', "{}]}")),
    "too many candidates": ("recommend", lambda: filled('{"candidates":[', "1,", "1]}")),
    "too many learners": ("diagnose", lambda: filled('{"learner":[', "1,", "1]}")),
    "too large a class": ("group", lambda: filled('{"learners":[', "1,", "1]}")),
    "too many learners in answers": ("diagnose", lambda: answers(rows(BRIEF.replace("few", "i")))),
    "long learners": ("diagnose", lambda: '{"learner":' + rows(f'"{"é" * 60_000}%(i)d"', '" "', 1_000) + "}"),
    "long learners in answers": (
        "diagnose",
        lambda: answers(rows(f'{{"learner":"😀{"a" * 125_000}%(i)d","word":1,"correct":1}}', BAD, 1_000)),
    ),
    "nested lists": ("next", lambda: filled('{"answers":', "[", "")),
    "one key again and again": ("progress", lambda: filled("{", '"at":1,', '"x":1}')),
    "one long key": ("next", lambda: filled('{"😀', "a", '":1}')),
    "one long number": ("recommend", lambda: filled('{"count":', "9", "}")),
    "long numbers": ("diagnose", lambda: filled('{"answers":[', f'{{"word":{"9" * 4_000},"correct":1}},', "{}]}")),
    "numbers that grow": ("next", lambda: answers(rows('{"word":1,"correct":1e300,"timestamp":1e-300}'))),
    "white space": ("next", lambda: filled('{"answers":[', " ", "{}]}")),
    "escapes": ("next", lambda: filled('{"answers":[', '{"word":"%s","correct":1},' % (r"\\\"]" * 300), BAD + "]}")),
    "cut short": ("diagnose", lambda: answers(rows(FULL))[:-9]),
    "many other columns": ("diagnose", lambda: answers(rows(WIDE, BAD))),
    "the last outcome": ("diagnose", lambda: answers(rows(FULL, BAD))),
    "the last outcome, all numbers": ("diagnose", lambda: answers(rows(NUMBERS, BAD))),
    "the last time": ("diagnose", lambda: answers(rows(FULL, '{"word":1,"correct":1,"timestamp":"2023-02-30"}'))),
    "the last of long words": (
        "diagnose",
        lambda: answers(rows(f'{{"word":"{"ﷺ" * 900}%(i)d","correct":1}}', '{"word":" ","correct":1}', 46_000)),
    ),
    "times in words": ("next", lambda: answers(rows('{"word":1,"correct":1,"timestamp":"1 May 2024 9:00:00.%(i)d"}'))),
    "`at`": ("diagnose", lambda: answers(rows(FULL), ',"at":"never"')),
    "several learners for one": ("review", lambda: answers(rows(FULL))),
    "the last query": ("predict", lambda: answers(rows(BRIEF), ',"queries":' + rows(BRIEF, '{"word":""}'))),
    "part of a replay": ("predict", lambda: answers(rows(BRIEF), ',"queries":' + rows(BRIEF, count=MOST - 1))),
    "the last candidate": ("next", lambda: '{"candidates":' + rows('"w%(i)d"', '{"word":1,"format":0}', 200_000) + "}"),
    "too long a text": ("coverage", lambda: filled('{"text":"😀', "a", '"}')),
    "a text of ligatures": ("coverage", lambda: text("ﷺ" * 5 * MOST)),
    "a text of accents": ("coverage", lambda: text("\u0301\u0323" * 2_500_000)),
    "a text without words": ("coverage", lambda: text("😀" * 5 * MOST)),
    "a text's last word": ("coverage", lambda: text("a." * 2_490_000 + "a" * 1_001)),
    "a text of numbers": ("coverage", lambda: text("1." * 2_500_000)),
    "a text's learner": ("coverage", lambda: text(" ".join(f"w{i:x}" for i in range(700_000)), learner=" ")),
}


def ask(port: int, path: str, body: bytes | None = None) -> tuple[int, float, str]:
    """The status, the seconds from the first byte sent to the last received, and the reply."""
    with closing(HTTPConnection(LOOPBACK, port)) as connection:
        began = time.perf_counter()
        connection.request("POST" if body else "GET", path, body, {"Content-Type": "application/json"})
        reply = connection.getresponse()
        return reply.status, time.perf_counter() - began, reply.read(200).decode()


def usage(process: subprocess.Popen[bytes]) -> tuple[int, float]:
    """Its peak of resident bytes, and its seconds of processor time."""
    peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0]
    return 1024 * int(peak), sum(map(int, Path(f"/proc/{process.pid}/stat").read_text().split()[13:15])) / 100


def measure(home: str, part: str = "") -> bool:
    port, found = free_port(), []
    server = subprocess.Popen([sys.executable, "-m", "vpdm_pipeline", "serve", "--home", home, "--port", str(port)])
    try:
        while not is_listening(port):
            assert server.poll() is None, "the server did not start"
            time.sleep(0.2)
        print(f"At rest: {usage(server)[0] / 1e6:.0f} MB")
        for name, (route, make) in ((name, each) for name, each in BODIES.items() if part in name):
            body, slowest, before = make().encode(), 0.0, usage(server)[1]
            with ThreadPoolExecutor(1) as pool:
                refusal = pool.submit(ask, port, f"/{route}", body)
                while not refusal.done():
                    slowest = max(slowest, ask(port, "/health")[1])
                    if usage(server)[0] > CAP:
                        server.kill()
                        raise MemoryError(f"{name}: over the cap")
                    time.sleep(0.05)
            (status, seconds, reply), (peak, after) = refusal.result(), usage(server)
            found.append((name, len(body) / 1e6, status, seconds, after - before, slowest, peak // 10**6, reply[11:60]))
    finally:
        server.kill()
        server.wait()
        headers = ["body", "MB", "status", "seconds", "processor", "slowest /health", "peak MB", "reply"]
        print(tabulate(found, headers, floatfmt=".2f"))
    return all(status == 422 and seconds < SECONDS for _, _, status, seconds, *_ in found)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if not sys.argv[1:]:
            Path(scratch, "words.vec").write_text("cat 1 2 3\n")
            Path(scratch, "vpdm.toml").write_text('models = ["lexical_irt"]\nvectors = "words.vec"\n')
            for command in (["simulate", "--out", f"{scratch}/logs/simulated.csv"], ["run"]):
                subprocess.run([sys.executable, "-m", "vpdm_pipeline", *command, "--home", scratch], check=True)
        sys.exit(not measure(*sys.argv[1:] or [scratch]))
