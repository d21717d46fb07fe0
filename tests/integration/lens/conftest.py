"""Tiny models with random weights, and a tokenizer with one token for each word. Nothing is downloaded."""

import json
import os
import re
from pathlib import Path

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import pyarrow.parquet
import pytest
import torch
from gwtrace.adapters.lens import Subject, corpus, fit, materials
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

import gwtrace

torch.set_num_threads(1)


@pytest.fixture(scope="session")
def tokenizer():
    text = "".join(Path(module.__file__).read_text() for module in (corpus, materials))
    words = sorted({*re.findall(r"\w+|[^\w\s]", text), "fake", "secretly", "injection", "zebra", "quartz"})
    vocabulary = {word: n for n, word in enumerate(["<unk>", "<s>", "</s>", *words])}
    inner = Tokenizer(models.WordLevel(vocabulary, unk_token="<unk>"))
    inner.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    special = {"unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>", "pad_token": "</s>"}
    return PreTrainedTokenizerFast(tokenizer_object=inner, padding_side="left", **special)


@pytest.fixture(scope="session")
def build(tokenizer):
    def build(family="llama", seed=0, width=32, depth=6):
        torch.manual_seed(seed)
        sizes = {"hidden_size": width, "num_hidden_layers": depth, "num_attention_heads": 2}
        if family != "gpt2":
            sizes |= {"intermediate_size": 64, "num_key_value_heads": 2, "head_dim": width // 2}
        if family == "gemma2":
            sizes |= {"sliding_window": 20}
        tokens = {"vocab_size": len(tokenizer), "bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 2}
        config = AutoConfig.for_model(family, initializer_range=0.1, **sizes, **tokens)
        subject = Subject(AutoModelForCausalLM.from_config(config).eval(), tokenizer)
        with torch.no_grad():
            for weights in subject.norm.parameters():
                weights += 0.3 * torch.randn(width)
        return subject

    return build


@pytest.fixture(scope="session")
def subject(build):
    return build()


@pytest.fixture(scope="session")
def lens(subject):
    return fit(subject, layers=range(subject.n_layers - 1))


@pytest.fixture(scope="session")
def folder(subject, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "tiny"
    subject.model.save_pretrained(path)
    subject.tokenizer.save_pretrained(path)
    return path


@pytest.fixture
def events():
    """The events of a trace, which must be valid."""

    def events(path, kind=None):
        assert gwtrace.validate(path).ok
        rows = sorted(pyarrow.parquet.read_table(path).to_pylist(), key=lambda e: (e["run_id"], e["seq"]))
        rows = [{**row, "attributes": json.loads(row["attributes"] or "{}")} for row in rows]
        return [row for row in rows if kind in (None, row["kind"])]

    return events
