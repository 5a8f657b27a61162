# shellcheck shell=bash disable=SC2154
# Training GPT-2 (124M) in bf16 on 8 sequences of 1,024 tokens, beside compiled PyTorch
need_python torch 'assert torch.cuda.is_available()'
logged gpt2 "$python" "$bundle/benchmarks/gpt2.py" "$bundle/bin/weft-gpt2-alone" train \
  --device cuda --bf16 --compiled --batch 8 --context 1024 --repeats 19
status=$?
tail -5 "$logs/gpt2.log"
exit "$status"
