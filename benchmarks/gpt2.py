#!/usr/bin/env python3
"""Compares weft-gpt2 with PyTorch: its tokens and logits, and how fast it generates and trains."""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from run_peers import keep_freed_memory

PROMPTS = [
    "The quick brown fox",
    "In 1969, two astronauts landed on the Moon. They'd trained for 1,000s of hours, and",
    "Café, naïve, señor, Zürich: les élèves étaient déjà là, mais",
    "Best day ever 🎉🎂👩‍👩‍👧 — 東京 is",
    "def add(a, b):\n    return a  +  b\n\n\t# <|endoftext|>It's",
]
COUNT = 50
TOLERANCE = 1e-3
LAYERS, WIDTH, HEADS, VOCABULARY = 12, 768, 12, 50257


def run_weft(options: argparse.Namespace, *arguments: Any) -> subprocess.CompletedProcess[str]:
    command = [options.program, f"--device={options.device}", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        sys.exit(done.stderr)
    return done


def seconds_of(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def load_greedy(options: argparse.Namespace) -> Callable[[str], Any]:
    """From a prompt to what transformers generates, without stopping at the end of a text."""
    from transformers import AutoTokenizer, GPT2LMHeadModel

    tokenizer = AutoTokenizer.from_pretrained(options.weights)
    model = GPT2LMHeadModel.from_pretrained(options.weights).to(options.device).eval()
    model.generation_config.eos_token_id = None
    return lambda prompt: model.generate(
        **tokenizer(prompt, return_tensors="pt").to(options.device),
        max_new_tokens=COUNT,
        do_sample=False,
        output_logits=True,
        return_dict_in_generate=True,
    )


def generate_flags(options: argparse.Namespace, prompt: str) -> list[str]:
    return ["generate", f"--weights={options.weights}", f"--prompt={prompt}", f"--count={COUNT}"]


def check(options: argparse.Namespace) -> bool:
    """Logits reach 300, where PyTorch's own f32 is off by about the tolerance. So they are held to
    those of the same model in f64, and the other differences are shown beside that."""
    from transformers import GPT2LMHeadModel

    greedy = load_greedy(options)
    exact = GPT2LMHeadModel.from_pretrained(options.weights).double().eval().requires_grad_(False)
    passed = True
    print(f"{'ids':8}{'weft - f64':>12}{'weft - f32':>12}{'f32 - f64':>12}  prompt")
    for prompt in PROMPTS:
        theirs = greedy(prompt)
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "logits.npy"
            flags = [*generate_flags(options, prompt), "--print-ids", f"--save-logits={file}"]
            ids = [int(word) for word in run_weft(options, *flags).stdout.splitlines()[-1].split()]
            ours = np.load(file)
        f32 = torch.cat(theirs.logits).cpu().numpy()
        f64 = exact(theirs.sequences.cpu()).logits[0, -COUNT - 1 : -1].numpy()
        worst = [np.abs(a - b).max() for a, b in [(ours, f64), (ours, f32), (f32, f64)]]
        same = ids == theirs.sequences[0].tolist()
        passed &= same and bool(worst[0] <= TOLERANCE)
        errors = "".join(f"{error:12.1e}" for error in worst)
        print(f"{'equal' if same else 'DIFFER':8}{errors}  {prompt[:32]!r}", flush=True)
    return passed


def report(what: str, ours: float, theirs: float) -> None:
    print(f"{'tokens/s':36}{'weft':>10}{'PyTorch':>10}{'ratio':>8}")
    print(f"{what:36}{ours:10.1f}{theirs:10.1f}{ours / theirs:8.2f}")


def generate(options: argparse.Namespace) -> bool:
    greedy = load_greedy(options)
    greedy(PROMPTS[0])
    ours, theirs = [], []
    for _ in range(options.repeats):
        timing = run_weft(options, *generate_flags(options, PROMPTS[0])).stderr
        ours.append(float(re.findall(r"([0-9.]+) tokens/s", timing)[-1]))
        theirs.append(COUNT / seconds_of(lambda: greedy(PROMPTS[0]).sequences.tolist()))
    speed = statistics.median(ours)
    report("generate", speed, statistics.median(theirs))

    # Each token reads every weight once, so no program beats reading that many bytes.
    weights = torch.ones(12 * LAYERS * WIDTH**2 + VOCABULARY * WIDTH, device=options.device)
    limit = 1 / min(seconds_of(lambda: weights.sum().item()) for _ in range(20))
    bandwidth = limit * weights.nbytes / 1e9
    print(f"summing the weights at {bandwidth:.1f} GB/s allows {limit:.1f}: {speed / limit:.0%}")
    return speed >= 1.5 * statistics.median(theirs) or speed >= 0.8 * limit


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.qkv = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.out = nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH),
            nn.Linear(WIDTH, 4 * WIDTH),
            nn.GELU("tanh"),
            nn.Linear(4 * WIDTH, WIDTH),
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        q, k, v = self.qkv(x).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        read = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.out(read.transpose(1, 2).flatten(2))
        return x + self.mlp(x)


class Loss(nn.Module):
    def __init__(self, context: int) -> None:
        super().__init__()
        self.tokens = nn.Parameter(0.02 * torch.randn(VOCABULARY, WIDTH))
        self.positions = nn.Parameter(0.02 * torch.randn(context, WIDTH))
        self.layers = nn.Sequential(*(Block() for _ in range(LAYERS)), nn.LayerNorm(WIDTH))

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        x = self.layers(nn.functional.embedding(windows[:, :-1], self.tokens) + self.positions)
        logits = nn.functional.linear(x, self.tokens)
        return nn.functional.cross_entropy(logits.flatten(0, 1), windows[:, 1:].flatten())


def torch_training_seconds(options: argparse.Namespace) -> list[float]:
    model = Loss(options.context).to(options.device)
    optimiser = torch.optim.AdamW(model.parameters(), 1e-4, betas=(0.9, 0.95), fused=True)
    loss_of = torch.compile(model) if options.compiled else model
    windows = torch.randint(256, (options.batch, options.context + 1), device=options.device)

    def step() -> None:
        with torch.autocast(windows.device.type, torch.bfloat16, enabled=options.bf16):
            loss = loss_of(windows)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        loss.item()

    return [seconds_of(step) for _ in range(options.repeats + 1)][1:]


def train(options: argparse.Namespace) -> bool:
    sizes = {"layers": LAYERS, "width": WIDTH, "heads": HEADS, "vocabulary": VOCABULARY}
    sizes |= {"batch": options.batch, "context": options.context, "steps": options.repeats + 1}
    flags = [f"--{name}={value}" for name, value in sizes.items()]
    flags += ["--rate=1e-4", f"--bf16={options.bf16}", f"--remat={options.remat}"]
    lines = run_weft(options, "train", *flags).stdout
    ours = statistics.median(map(float, re.findall(r"([0-9.]+) tokens/s", lines)[1:]))
    theirs = options.batch * options.context / statistics.median(torch_training_seconds(options))
    dtype = "bf16" if options.bf16 else "f32"
    report(f"train, {dtype}, {options.batch} x {options.context} tokens", ours, theirs)
    return ours >= theirs * (1.0 if options.device == "cpu" else 0.9)


def main() -> None:
    commands = {"check": check, "generate": generate, "train": train}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the path of weft-gpt2")
    parser.add_argument("commands", nargs="+", choices=commands)
    parser.add_argument("--weights", help="the published model's folder; train needs none")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--repeats", type=int, default=3, help="timings to take the median of")
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--context", type=int, default=1024)
    parser.add_argument("--bf16", action="store_true")
    parser.add_argument("--remat", action="store_true", help="in weft; PyTorch recomputes nothing")
    parser.add_argument("--compiled", action="store_true", help="train with torch.compile")
    options = parser.parse_args()
    if options.weights is None and options.commands != ["train"]:
        parser.error("check and generate need --weights")
    keep_freed_memory()
    short = [name for name in options.commands if not commands[name](options)]
    sys.exit(f"short of the target: {', '.join(short)}" if short else 0)


if __name__ == "__main__":
    main()
