"""A challenger as an MLflow pyfunc model that carries its own code."""

import os
import warnings
from importlib.metadata import version
from pathlib import Path

import mlflow.pyfunc
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

from ..diagnosis.bundle import Bundle
from ..diagnosis.rows import FIELDS
from .internals import trusting_requirements

SERVING_NEEDS = (
    *("filelock", "huggingface-hub", "langcodes", "mlflow", "msgpack", "numpy", "pandas", "polars", "pyarrow"),
    *("pydantic", "safetensors", "scipy", "sentencepiece", "simplemma", "tokenizers", "torch", "tqdm"),
    *("typing_extensions", "wordfreq", "xxhash"),
)

# Every input is optional and untyped, since each task reads its own fields and names the one at fault itself.
SIGNATURE = ModelSignature(
    inputs=Schema([ColSpec(AnyType(), name, required=False) for name in FIELDS]),
    outputs=Schema(
        [
            ColSpec("double", "probability", required=False),
            ColSpec("boolean", "learner_seen", required=False),
            ColSpec("boolean", "word_seen", required=False),
            ColSpec("string", "model"),
        ]
    ),
    params=ParamSchema([ParamSpec("task", "string", "predict")]),
)


@trusting_requirements()
def package(folder: Path, bundle: Bundle, code: str = "code") -> None:
    """Write the model into `folder`, with vpdm's source in its subfolder `code`."""
    os.environ.setdefault("MLFLOW_RECORD_ENV_VARS_IN_MODEL_LOGGING", "false")
    os.environ.setdefault("MLFLOW_UV_AUTO_DETECT", "false")
    placeholder = folder.with_name("bundle")  # MLflow copies its artifacts, so the large files are linked in afterwards
    placeholder.mkdir()
    # An example would put a learner's id into the model's metadata, and load the model once more.
    warnings.filterwarnings("ignore", message=".*An input example was not provided")
    mlflow.pyfunc.save_model(
        str(folder),
        python_model=str(Path(__file__).with_name("served.py")),
        artifacts={"bundle": str(placeholder)},
        code_paths=[str(Path(__file__).parents[1])],
        signature=SIGNATURE,
        pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in SERVING_NEEDS],
    )
    placeholder.rmdir()
    about = Model.load(folder)
    about.flavors["python_function"]["code"] = (folder / "code").rename(folder / code).name
    about.save(str(folder / "MLmodel"))
    bundle.write(folder / "artifacts" / "bundle")
