"""Convert a SmolLM2 model to an 8-bit GGUF file, which llama-server can serve.

conda-forge's llama.cpp has no converter. Run `python -m tests.gguf_file NAME_OR_FOLDER OUT`.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import gguf
from transformers import AutoModelForCausalLM, AutoTokenizer

EIGHT_BITS = gguf.GGMLQuantizationType.Q8_0


def write_gguf(source, out):
    """`out` appears only once it is complete, so a stopped run leaves no broken file there."""
    model = AutoModelForCausalLM.from_pretrained(source, dtype="float32")
    partial = Path(f"{out}.partial")
    writer = gguf.GGUFWriter(partial, "llama")
    add_config(writer, model.config)
    add_tokenizer(writer, AutoTokenizer.from_pretrained(source))
    add_weights(writer, model)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return partial.replace(out)


def add_config(writer, config):
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])


def add_tokenizer(writer, tokenizer):
    ids, added = range(len(tokenizer)), tokenizer.added_tokens_decoder
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokenizer.convert_ids_to_tokens(ids))
    writer.add_token_types(
        [gguf.TokenType.CONTROL if id in added else gguf.TokenType.NORMAL for id in ids]
    )
    with TemporaryDirectory() as folder:  # gguf reads the merges and the chat template from files
        tokenizer.save_pretrained(folder)
        gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def add_weights(writer, model):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, model.config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        weight = parameter.detach()
        if "q_proj" in name or "k_proj" in name:
            # RoPE pairs a head's two halves in transformers, but adjacent rows in llama.cpp.
            halves = weight.unflatten(0, (-1, 2, model.config.head_dim // 2))
            weight = halves.transpose(1, 2).flatten(0, 2)
        kind = EIGHT_BITS if weight.ndim == 2 else gguf.GGMLQuantizationType.F32
        renamed = names.get_name(name, try_suffixes=[".weight"])
        writer.add_tensor(renamed, gguf.quantize(weight.numpy(), kind), raw_dtype=kind)


if __name__ == "__main__":
    write_gguf(*sys.argv[1:])
