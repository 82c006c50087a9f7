"""Our models beside EduCDM's NCDM and IRT and py-irt's 2PL, on the same simulated answers, in one run.

The peers are no dependencies of the project. They pin old versions of libraries that they do not need for
training, so install them without those, into a folder of their own:

    pip install --no-deps --target build/peers -r benchmarks/peers.txt
    PYTHONPATH=build/peers python -m benchmarks.peers

Every peer runs its own training loop. Its batches are made beforehand, or off the clock, so that it is not
charged for a DataLoader. Our times include everything: sorting, shuffling and validation.
"""

import argparse
import contextlib
import io
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from itertools import count

import numpy as np
import torch
from EduCDM import GDIRT, NCDM

from benchmarks.training import FORMATS, PAPER, Simulated, auc, simulate
from vpdm_pipeline.models.catalog import build
from vpdm_pipeline.models.options import TrainingOptions
from vpdm_pipeline.models.protocol import Rows

USUAL_BATCH = 256
PEER_WIDTHS = (512, 256)
RACE = {"learners": 300, "words": 200, "answers": 150_000}  # small enough for NCDM to get through several epochs
WITHIN = 0.002  # of AUC, which counts as the same


class EduCdm:
    """NCDM with words as concepts, NCDM with formats as concepts, or IRT."""

    def __init__(self, kind: str, data: Simulated, batch: int, rate: float | None = None) -> None:
        torch.manual_seed(0)
        self.neural, self.batch, self.seconds = kind != "IRT", batch, 0.0
        self.by_format = kind == "NCDM on formats"
        self.concepts = FORMATS if self.by_format else data.words
        items, self.settings = data.words * FORMATS, {"lr": rate} if rate else {}
        self.model = NCDM(self.concepts, items, data.learners) if self.neural else GDIRT(data.learners, items)
        self.network = self.model.ncdm_net if self.neural else self.model.irt_net

    def tensors(self, rows: Rows) -> list[torch.Tensor]:
        word, format_ = torch.tensor(rows.word).long(), torch.tensor(rows.format).long()
        concept, item = format_ if self.by_format else word, word * FORMATS + format_
        q = [torch.zeros(len(rows), self.concepts).scatter_(1, concept[:, None], 1.0)] if self.neural else []
        return [torch.tensor(rows.learner).long(), item, *q, torch.tensor(rows.correct).float()]

    def train(self, rows: Rows, go_on: Callable[[int], bool]) -> None:
        """One call of the peer's loop, fed epoch after epoch while `go_on(steps)` holds."""

        def batches() -> Iterator[list[torch.Tensor]]:
            rng = np.random.default_rng(0)
            for steps in count():
                if not go_on(steps):
                    return
                if (start := steps % max(1, len(rows) // self.batch) * self.batch) == 0:
                    order = rng.permutation(len(rows))
                batch = self.tensors(rows[order[start : start + self.batch]])
                began = time.perf_counter()
                yield batch
                self.seconds += time.perf_counter() - began

        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            self.model.train(batches(), epoch=1, **self.settings)

    @torch.no_grad()
    def score(self, rows: Rows) -> float:
        chance = self.network.eval()(*self.tensors(rows)[:-1])
        self.network.train()
        return auc(chance.numpy(), rows.correct)


def educdm_rate(kind: str, data: Simulated, train: Rows, batch: int, seconds: float) -> float:
    """The first step, which allocates the optimiser's state, is left out."""
    peer, clock = EduCdm(kind, data, batch), []
    peer.train(train, lambda steps: clock.append(peer.seconds) or steps < 3 or clock[-1] - clock[1] < seconds)
    return (len(clock) - 2) * batch / (clock[-1] - clock[1])


def educdm_race(
    kind: str, data: Simulated, batch: int, rate: float | None, seconds: float
) -> list[tuple[float, float]]:
    """Seconds and test AUC, fifteen times in the course of the run."""
    peer, test, history = EduCdm(kind, data, batch, rate), data.only("test"), []

    def go_on(_: int) -> bool:
        if peer.seconds > (len(history) + 1) * seconds / 15:
            history.append((peer.seconds, peer.score(test)))
        return peer.seconds < seconds

    with contextlib.suppress(ValueError):  # how EduCDM's IRT says that it has diverged; its best moment still counts
        peer.train(data.only("train"), go_on)
    return history or [(peer.seconds, float("nan"))]


def scored(data: Simulated) -> Rows:
    test = data.only("test")
    return test[:: -(-len(test) // 200_000)]


def py_irt(data: Simulated, rows: Rows, epochs: int) -> tuple[float, float]:
    """Seconds and test AUC. It takes all the rows in every step, so it has no batch size."""
    from py_irt.config import IrtConfig
    from py_irt.dataset import Dataset
    from py_irt.training import IrtModelTrainer

    dataset = Dataset.model_construct(
        ix_to_item_id={i: str(i) for i in range(data.words * FORMATS)},
        ix_to_subject_id={i: str(i) for i in range(data.learners)},
        observation_subjects=rows.learner.tolist(),
        observation_items=(rows.word * FORMATS + rows.format).tolist(),
        observations=rows.correct.astype(float).tolist(),
        training_example=[True] * len(rows),
    )
    torch.manual_seed(0)
    config = IrtConfig(model_type="2pl", priors="hierarchical")
    trainer = IrtModelTrainer(data_path=None, config=config, dataset=dataset, verbose=False)
    start = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        trainer.train(epochs=epochs)
    seconds, test = time.perf_counter() - start, scored(data)
    return seconds, auc(trainer.irt_model.predict(test.learner, test.word * FORMATS + test.format), test.correct)


def ours(name: str, data: Simulated, **options: object) -> tuple[float, float, float]:
    """Seconds, test AUC and rows a second."""
    model, inputs = build(name, TrainingOptions(device="cpu", **options)), data.inputs(name)
    train, validation, test = data.only("train"), data.only("validation"), scored(data)
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):  # that a run cut short has not converged
        curve = model.fit(inputs, train, validation)
    seconds = time.perf_counter() - start
    return seconds, auc(model.predict(test), test.correct), len(curve.train) * len(train) / seconds


def speeds(size: dict[str, int], seconds: float) -> None:
    print("Simulated: {answers:,} answers, {learners:,} learners, {words:,} words.\n".format(**size))
    print("| model | batch | rows a second | × peer at 256 | × peer at its best |\n" + "|---" * 5 + "|")
    data = simulate(**size)
    sample = Simulated(data.learners, data.words, data.rows[::20], data.part[::20])
    train = data.only("train")[::4]
    wide = partial(ours, "vpdm_word", sample, hidden=PEER_WIDTHS, max_epochs=1)
    rivals = {
        "NCDM": {
            ("vpdm_word", "its own"): partial(ours, "vpdm_word", data),
            ("vpdm_word, layers 512 and 256, a twentieth of the rows", "2,048"): partial(wide, batch_size=2048),
            ("vpdm_word, a twentieth of the rows", "256"): partial(wide, batch_size=256, hidden=TrainingOptions.hidden),
        },
        "IRT": {("irt", "all"): partial(ours, "irt", data)},
    }
    for kind, batches in (
        ("NCDM", (USUAL_BATCH, 2048, 8192, 16_384, 32_768)),
        ("IRT", (USUAL_BATCH, 8192, 65_536, 262_144)),
    ):
        rates = {batch: educdm_rate(kind, data, train, batch, seconds) for batch in batches if batch <= len(train)}
        for batch, rate in rates.items():
            print(f"| EduCDM {kind} | {batch:,} | {rate:,.0f} | | |", flush=True)
        for (label, batch), run in rivals[kind].items():
            rate = run()[2]
            ratios = f"{rate / rates[USUAL_BATCH]:,.1f} | {rate / max(rates.values()):,.1f}"
            print(f"| {label} | {batch} | {rate:,.0f} | {ratios} |", flush=True)
    if find_spec("py_irt"):
        print(f"| py-irt 2PL, a quarter of the rows | all | {20 * len(train) / py_irt(data, train, 20)[0]:,.0f} | | |")


def race(seconds: float) -> None:
    print("\nSimulated: {answers:,} answers, {learners:,} learners, {words:,} words.".format(**RACE), end=" ")
    print(f"A peer has about {seconds:.0f} s, and is credited with its best moment on the test rows.\n")
    print(f"| model | best test AUC | seconds to it | seconds to within {WITHIN} of ours |\n" + "|---" * 4 + "|")
    data = simulate(**RACE)

    def report(label: str, history: list[tuple[float, float]], goal: float) -> None:
        when, best = max(history, key=lambda point: point[1])
        reached = next((f"{at:.2f}" for at, score in history if score >= goal - WITHIN), "not reached")
        print(f"| {label} | {best:.4f} | {when:.2f} | {reached} |", flush=True)

    # A larger batch takes fewer steps, so it is given a higher rate than the peer's default.
    for name, kind, tuned in (
        ("vpdm_word", "NCDM", (1024, 0.005)),
        ("vpdm_format_skill", "NCDM on formats", (1024, 0.005)),
        ("irt", "IRT", (8192, 0.03)),
    ):
        spent, goal, _ = ours(name, data)
        report(name, [(spent, goal)], goal)
        for batch, rate in (USUAL_BATCH, None), tuned:
            history = educdm_race(kind, data, batch, rate, seconds)
            report(f"EduCDM {kind}, batch {batch:,}, rate {rate or 'its default'}", history, goal)
    if find_spec("py_irt"):
        history = [py_irt(data, data.only("train"), 50)]
        while 2 * history[-1][0] < seconds and history[-1][1] < goal - WITHIN:
            history.append(py_irt(data, data.only("train"), 50 * 2 ** len(history)))
        report("py-irt 2PL, hierarchical priors", history, goal)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--answers", type=int, default=PAPER["answers"], help="for the table of speeds")
    parser.add_argument("--seconds", type=float, default=15, help="that each peer has in the race")
    asked = parser.parse_args()
    speeds(PAPER | {"answers": asked.answers}, asked.seconds / 8)
    race(asked.seconds)


if __name__ == "__main__":
    main()
