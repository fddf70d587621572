import pytest
import torch

from claimbook.lab import LabError, corpus
from claimbook.lab.backends.sampler import Sampler


def decode_prompts(model, prompts):
    rows = zip(prompts.tokens, prompts.lengths, strict=True)
    return [model.bridge.tokenizer.decode(row[:length]) for row, length in rows]


def should_stop(tokens, length):
    return tokens % 3 == 0


@pytest.mark.parametrize("name", ["gpt2", "neox", "qwen3", "llama, relu"])
def test_sampled_tokens_are_in_top_k_of_reference_pass(load_tiny_model, name):
    model = load_tiny_model(name)
    texts = Sampler(model, 12, top_k=3).draw(16, should_stop)
    assert len({len(text) for text in texts}) > 2
    for text in texts:
        input_tokens = torch.tensor([[model.bridge.tokenizer.bos_token_id, *text[:-1]]])
        top_tokens = model.bridge(input_tokens)[0].topk(3).indices
        assert (top_tokens == torch.tensor(text)[:, None]).any(dim=1).all()


def test_sampler_obeys_hooks(load_tiny_model):
    model = load_tiny_model("gpt2")
    sampler, unhooked = Sampler(model, 6), Sampler(model, 6).draw(5, should_stop)
    with model.bridge.hooks(fwd_hooks=[("blocks.1.hook_mlp_out", lambda values, hook: values)]):
        assert Sampler(model, 6).draw(5, should_stop) == unhooked
    with model.bridge.hooks(fwd_hooks=[("blocks.1.hook_mlp_out", lambda values, hook: -values)]):
        assert sampler.draw(5, should_stop) != unhooked


def test_first_token_follows_model_distribution(gpt2):
    sampled_tokens = torch.tensor(Sampler(gpt2, 1).draw(600))
    top_tokens = gpt2.bridge(torch.tensor([[50256]]))[0, 0].softmax(0).topk(20)
    top_fraction = torch.isin(sampled_tokens, top_tokens.indices).float().mean()
    assert top_fraction == pytest.approx(top_tokens.values.sum().item(), abs=0.06)


def test_sampled_text_depends_on_seed_not_batch(load_tiny_model):
    model = load_tiny_model("gpt2")
    single_batch = Sampler(model, 8).draw(6, should_stop)
    sampler = Sampler(model, 8)
    assert sampler.draw(2, should_stop) + sampler.draw(4, should_stop) == single_batch
    assert Sampler(model, 8, seed=1).draw(6, should_stop) != single_batch


def test_default_corpus_has_minimum_text_count(gpt2):
    lengths = corpus.load(gpt2, 150).lengths
    assert lengths[:-1].sum() < 150 <= lengths.sum()
    assert len(lengths.unique()) > 1


def test_blank_lines_separate_texts_with_bom_and_crlf(gpt2, tmp_path):
    file = tmp_path / "text.txt"
    file.write_bytes("\ufeff\r\nA café\r\nin town.\r\n \r\n\r\nRain.\r\n\r\nUnused.".encode())
    assert decode_prompts(gpt2, corpus.load(gpt2, 8, file)) == ["A café\nin town.", "Rain."]
    assert decode_prompts(gpt2, corpus.load(gpt2, 1, file, bos=True))[0].startswith(
        "<|endoftext|>A"
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, r"Cannot read .*text\.txt"),
        (b"One two three.", r"text\.txt gives 4 tokens, and 50 are needed"),
        ("Fine.\nA café.".encode("cp1252"), r"text\.txt, line 2: this is not UTF-8"),
    ],
)
def test_invalid_file_error_names_file(gpt2, tmp_path, content, message):
    file = tmp_path / "text.txt"
    if content:
        file.write_bytes(content)
    with pytest.raises(LabError, match=message):
        corpus.load(gpt2, 50, file)
