import huggingface_hub.constants
import numpy as np
import pytest
from model2vec import StaticModel
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from claimbook.record.store.search import embedding_model

SYNONYMS = [["car", "automobile"], ["doctor", "physician"], ["fast", "quick"], ["river"], ["."]]


@pytest.fixture
def model_cache(tmp_path, monkeypatch):
    """An empty Hugging Face cache, in offline mode."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    return tmp_path / "hub"


@pytest.fixture
def install_model(model_cache):
    """A function that caches a tiny model in which each group of words has one vector."""

    def save_snapshot(groups=SYNONYMS, revision="a" * 40):
        words = ["[UNK]", *(word for group in groups for word in group)]
        vocabulary = {word: index for index, word in enumerate(words)}
        tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
        tokenizer.normalizer = normalizers.BertNormalizer()
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        axes = [0, *(axis for axis, group in enumerate(groups, 1) for _ in group)]
        repository = model_cache / f"models--{embedding_model.MODEL_NAME.replace('/', '--')}"
        snapshot = repository / "snapshots" / revision
        StaticModel(np.eye(8, dtype=np.float32)[axes], tokenizer).save_pretrained(snapshot)
        (repository / "refs").mkdir(exist_ok=True)
        (repository / "refs/main").write_text(revision)
        return snapshot

    return save_snapshot


@pytest.fixture
def pretrained_embeddings():
    return embedding_model.load_model(allow_download=True)
