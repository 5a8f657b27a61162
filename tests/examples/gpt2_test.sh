#!/usr/bin/env bash
# Usage: gpt2_test.sh PROGRAM CASE. Runs of the GPT-2 example on tiny models, with no download.
set -euo pipefail
fixtures=$(realpath "$(dirname "$0")/../io/fixtures")
# shellcheck source=tests/examples/checks.sh
source "$(dirname "$0")/checks.sh"

tiny=(--layers=2 --width=32 --heads=2 --context=16 --batch=8)
for _ in {1..20}; do printf 'one two three. '; done >text

generates() { "$program" generate "$@" >out 2>err || fail "generate $* was refused"; }

# has_ids IDS ARGUMENTS...: the ids that generating prints begin with those.
has_ids() {
  generates --count=1 --print-ids "${@:2}"
  [[ "$(tail -n 1 out) " == "$1 "* ]] || fail "${*:2}: not the tokens $1"
}

learns() {
  ends_with loss train text "${tiny[@]}" --steps=150 --rate=0.01 --save=model
  holds "$first > 5 && $last < 0.3"
  # Decoding with the cache must continue the text as training without one learned it.
  generates --weights=model --prompt='two t' --count=12 --print-ids
  [[ $(head -n 1 out) == 'two three. one tw' ]] || fail "it did not continue the text"
  [[ $(tail -n 1 out) == '116 119 111 32 116 104 '* ]] || fail "not the ids of that text"
  generates --weights=model --prompt='two t' --count=12 --temperature=50 --top-k=3
  [[ $(head -n 1 out) != 'two three. one tw' ]] || fail "it did not sample"
}

resumes() {
  local run=(train text "${tiny[@]}" --steps=6 --accumulate=2 --bf16 --rate=0.00123456789)
  ends_with loss "${run[@]}" --save=whole
  ends_with loss "${run[@]}" --save=broken --stop-after=2
  cmp -s {whole,broken}/run.safetensors && fail "it did not stop"
  is_refused "began with --seed 0, not 1" "${run[@]}" --resume=broken --seed=1
  is_refused "holds a model already" "${run[@]}" --save=broken
  is_refused "began on another text" train --resume=broken
  is_refused "--layers is for a new model; this one has 2" train text --resume=broken --layers=4
  ends_with loss "${run[@]}" --resume=broken --stop-after=4
  ends_with loss train text --resume=broken
  diff -r whole broken >out || fail "the resumed run differs"
  is_refused "at step 6 already; to go on, raise --steps" train text --resume=broken --save=copy
  [[ ! -e copy ]] || fail "it left a folder with no model"
}

# What the first release printed for this folder, which it saved.
opens_old_runs() {
  cp -r "$fixtures/release1/gpt2_run" run
  has_ids '111 110 108 108' --weights=run --prompt=on --count=2
  ends_with loss train text --resume=run
  holds "$first == 5.5353 && $last > 5.548 && $last < 5.55"
}

# Makes a folder with the published kind of tokenizer, and rows for four more tokens.
make_tokenizer() {
  ends_with loss train text "${tiny[@]}" --vocabulary=265 --steps=1 --save=model
  sed -i 's/"reads_bytes": true/"reads_bytes": false/' model/config.json
  is_refused "no GPT-2 tokenizer" generate --weights=model
  # Each byte as the published files spell it, with its own number; then four merges.
  local byte point unprintable=256
  for byte in {0..255}; do
    point=$((byte <= 32 || (byte > 126 && byte <= 160) || byte == 173 ? unprintable++ : byte))
    printf '"\\u%04x": %d,' "$point" "$byte"
  done >bytes
  echo "{$(<bytes)"' "bc": 256, "ab": 257, "Ġa": 258, "Ã©": 259, "<|endoftext|>": 260}' >model/vocab.json
  printf '#version: 0.2\nb c\na b\nĠ a\nÃ ©\n' >model/merges.txt
}

tokenizes() {
  make_tokenizer
  has_ids '97 256 32 258 259 260 257 255' --weights=model --prompt=$'abc  aé<|endoftext|>ab\xff'
  echo '{"add_prefix_space": true, "add_bos_token": true}' >model/tokenizer_config.json
  has_ids '260 258 260 258' --weights=model --prompt='a<|endoftext|> a'
}

adds_tokens() {
  make_tokenizer
  echo '{"<é x>": 261, "<é": 262, "<pad>": 265}' >model/added_tokens.json
  has_ids '97 261 262 32 257' --weights=model --prompt='a<é x><é ab'
  [[ $(<out) == 'a<é x><é ab'* ]] || fail "it did not decode the added tokens"
  is_refused "<pad> has the id 265, but the model's vocab_size is 265" \
    generate --weights=model --prompt='<pad>'

  echo '{"added_tokens_decoder": {"263": {"content": "[m]", "lstrip": true, "rstrip": true},
    "264": {"content": "xy", "single_word": true}}}' >model/tokenizer_config.json
  ends_with loss train text --weights=model --context=8 --steps=1 --save=tuned
  has_ids '97 263 264 32 120 121 122 261' --weights=tuned --prompt='a  [m] xy xyz<é x>'

  echo '{"model": {"vocab": '"$(<model/vocab.json)"', "merges": [["a", "b"]]},
    "added_tokens": [{"id": 261, "content": "<s>", "special": true}]}' >model/tokenizer.json
  is_refused "has the id 261, which belongs to" generate --weights=model
  rm model/{vocab.json,merges.txt,added_tokens.json,tokenizer_config.json}
  has_ids '257 261' --weights=model --prompt='ab<s>'
  sed -i 's/"merges"/"ignore_merges": true, &/' model/tokenizer.json
  is_refused "ignore_merges in tokenizer.json is not supported" generate --weights=model
}

# refuses_config REASON SED-SCRIPT
refuses_config() {
  sed "$2" config.json >model/config.json
  is_refused "$1" generate --weights=model --count=1
  is_refused "$1" train text --resume=model --steps=2
}

checks_config() {
  ends_with loss train text "${tiny[@]}" --steps=1 --save=model
  cp model/config.json .
  refuses_config "has 2 layers where config.json calls for 1" '/n_layer/s/2/1/'
  refuses_config "has 2 layers where config.json calls for 3" '/n_layer/s/2/3/'
  refuses_config "was trained with 2 heads" '/n_head/s/2/4/'
  refuses_config "where config.json calls for f32[" '/n_embd/s/32/64/'
  refuses_config "by n_positions" '/n_positions/s/16/17/'
  refuses_config "by vocab_size" '/vocab_size/s/256/300/'
  refuses_config "by n_inner" '1a "n_inner": 64,'
  refuses_config "n_head is 4.5, but must be a whole number" '/n_head/s/2/4.5/'
  refuses_config "n_layer is true" '/n_layer/s/2/true/'
  refuses_config "n_layer is missing" '/n_layer/d'
  refuses_config "num_hidden_layers is 3, but n_layer is 2" '1a "num_hidden_layers": 3,'
  refuses_config "layer_norm_epsilon is -1e-05" '/epsilon/s/1e/-1e/'
  refuses_config 'activation_function is "relu"' '1a "activation_function": "relu",'
  refuses_config "scale_attn_weights is false" '1a "scale_attn_weights": false,'
  refuses_config "tie_word_embeddings is false" '1a "tie_word_embeddings": false,'
  sed '1s/^/\xef\xbb\xbf/; /n_head/s/2/2.0/; s/$/\r/' config.json >model/config.json
  generates --weights=model --count=1
}

# shard FILE NAME DTYPE SHAPE BYTES: a safetensors file of one tensor of zeros
shard() {
  printf '\x78\0\0\0\0\0\0\0%-120s' \
    '{"'"$2"'":{"dtype":"'"$3"'","shape":['"$4"'],"data_offsets":[0,'"$5"']}}' >"$1"
  head -c "$5" /dev/zero >>"$1"
}

checks_weights() {
  cp -r "$fixtures/release1/gpt2_run" model
  mv model/{model,one}.safetensors
  with_shard() {
    shard model/two.safetensors "$@"
    echo '{"weight_map": {"wpe.weight": "one.safetensors", "'"$1"'": "two.safetensors"}}' \
      >model/model.safetensors.index.json
  }
  with_shard transformer.h.0.attn.bias U8 1,1,4,4 16
  has_ids '111 110 108 108' --weights=model --prompt=on --count=2
  with_shard lm_head.weight F32 256,2 2048
  is_refused "has an untied head" generate --weights=model --count=1
  with_shard h.0.attn.c_attn.lora_A F32 2 8
  is_refused "lora_A, which is no part of the model" generate --weights=model --count=1
}

flags() {
  has_common_flags
  is_refused 'unexpected argument "dance"' dance text
  is_refused "--top-k is only for the command generate" --top-k=0
  is_refused "--remat is only for the command train" generate --noremat
  is_refused "--stop-after needs --save" train --stop-after 1
  is_refused "cannot make text: " train text --save=text
  is_refused "needs --weights" generate
  is_refused "cannot read nowhere/config.json" generate --weights=nowhere
  is_refused "cannot read nothing" train nothing
  is_refused "below the text's 300 tokens" train text --context=300
  is_refused "a multiple of its heads" train --heads=3
  ends_with loss train text "${tiny[@]}" --steps=1 --save=model
  generates --weights=model --prompt --help --count 1
  [[ $(<out) == --help* ]] || fail "it took the prompt for a flag"
  is_refused "do not fit the model's context of 16" generate --weights=model --count=17
  truncate --size=-1 model/model.safetensors
  is_refused "model.safetensors" generate --weights=model --count=1
}

"$2"
