"""The peers on PyTorch: transformers' DeBERTa-v3 under the same heads and losses."""

import functools
import pathlib
from collections.abc import Callable

import torch
import transformers
from torch import nn
lazy import peft

from experiments.benchmark.workload import HEAD_WIDTH, Prepared, Workload
from nli4ct_jax.engine import allocator
from nli4ct_jax.engine.config import TrainConfig
from nli4ct_jax.engine.inputs.examples import ABSENT

INPUTS = ("token_ids", "token_count", "span_ids", "span_count", "features")

type Tensors = dict[str, torch.Tensor]
type Step = Callable[[], list[torch.Tensor]]


def _mlp(inputs: int, width: int, outputs: int, activation: nn.Module, dropout: float) -> nn.Module:
    layers = (nn.Dropout(dropout), nn.Linear(inputs, width), activation, nn.Dropout(dropout), nn.Linear(width, outputs))
    return nn.Sequential(*layers)


def _masked_softmax(logits: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    return torch.where(mask, logits.float(), -1e30).softmax(-1) * mask


class Peer(nn.Module):
    def __init__(self, load: Workload):
        super().__init__()
        self.stage = load.stage
        self.encoder = transformers.DebertaV2Model(transformers.DebertaV2Config(**load.settings()))
        self.encoder.embeddings.word_embeddings.requires_grad_(False)
        width = self.encoder.config.hidden_size
        if load.stage != "evidence":
            self.classifier = _mlp(width, width, 2, nn.GELU(), load.dropout)
        if load.stage != "prompt":
            self.prior = _mlp(load.feature_count, HEAD_WIDTH, 1, nn.ReLU(), 0.0).requires_grad_(False)
            self.evidence = _mlp(width, HEAD_WIDTH, 1, nn.Tanh(), load.dropout)
        if load.stage == "joint":
            self.token_score = _mlp(width, HEAD_WIDTH, 1, nn.Tanh(), 0.0)
            self.gated = _mlp(width, HEAD_WIDTH, 1, nn.Tanh(), load.dropout)

    def forward(
        self,
        token_ids: torch.Tensor,
        token_count: torch.Tensor,
        span_ids: torch.Tensor,
        span_count: torch.Tensor,
        features: torch.Tensor,
    ) -> Tensors:
        mask = torch.arange(token_ids.shape[1], device=token_ids.device) < token_count[:, None]
        hidden = self.encoder(token_ids, attention_mask=mask.long())[0]
        logits, spans = {}, hidden[:, :1]
        slots = torch.arange(features.shape[1], device=token_ids.device)
        if self.stage != "evidence":
            pair = self.classifier(hidden[:, 0])
            logits["verdict"] = pair[:, 0] - pair[:, 1]
        if self.stage == "joint":
            spans = (
                _masked_softmax(self.token_score(hidden).transpose(1, 2), span_ids[:, None] == slots[:, None]) @ hidden
            )
        if self.stage != "prompt":
            logits["evidence"] = (self.evidence(spans) + self.prior(features))[..., 0]
        if self.stage == "joint":
            gate = _masked_softmax(nn.functional.logsigmoid(logits["evidence"]), slots < span_count[:, None])
            logits["verdict"] = logits["verdict"] + self.gated((gate[..., None] * spans).sum(1))[:, 0]
        return logits


def _tensors(load: Workload, padded: bool, device: str) -> list[Tensors]:
    return [
        {name: torch.as_tensor(value, device=device) for name, value in batch.items()} for batch in load.arrays(padded)
    ]


def prepare(load: Workload, system: str) -> Prepared:
    """`papers` pads to a fixed length and changes no default. The others are an expert's."""
    tuned, graphs = system != "papers", system == "torch-graphs"
    if tuned:
        allocator.keep_freed_memory()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    with torch.device(device):
        peer = Peer(load).train(load.trains)
    if system == "peft":
        _add_adapters(peer.encoder, load)
    compiles = graphs or system == "torch-compiled"
    for layer in peer.encoder.encoder.layer if compiles else ():  # The layers share one compiled program.
        layer.compile(dynamic=not graphs)
    trained = [parameter for parameter in peer.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trained, lr=2e-5, weight_decay=0.01, fused=tuned or None, capturable=graphs)
    mixed = load.precision == "bfloat16"
    if mixed and tuned and not load.trains:
        peer.encoder.bfloat16()

    def step(batch: Tensors) -> list[torch.Tensor]:
        with torch.inference_mode(not load.trains), torch.autocast(device, torch.bfloat16, enabled=mixed):
            logits = peer(*(batch[name] for name in INPUTS))
        if not load.trains:
            return [values.sigmoid() for values in logits.values()]
        sum(_loss(values, batch[name]) for name, values in logits.items()).backward()
        nn.utils.clip_grad_norm_(trained, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        return []

    steps = [functools.partial(step, batch) for batch in _tensors(load, padded=not tuned, device=device)]
    if graphs:
        # transformers builds this table with a copy from the host, which a graph cannot hold.
        build, tables = peer.encoder.encoder.get_rel_pos, {}
        peer.encoder.encoder.get_rel_pos = lambda x, *_: (
            tables[x.shape] if x.shape in tables else tables.setdefault(x.shape, build(x))
        )
        steps = list(map(_as_graph, steps))

    def run(steps: list[Step]) -> None:
        for each in steps:
            for values in each():
                values.cpu()
        if device == "cuda":
            torch.cuda.synchronize()

    return Prepared(lambda: run(steps if compiles else steps[-1:]), lambda: run(steps * load.passes))


def _add_adapters(encoder: nn.Module, load: Workload) -> None:
    rank, matrices = TrainConfig.adapter_rank, ["query_proj", "key_proj", "value_proj", "dense"]
    settings = peft.LoraConfig(
        r=rank, lora_alpha=2 * rank, target_modules=matrices, layers_to_transform=list(load.adapted)
    )
    peft.inject_adapter_in_model(settings, encoder)


def _as_graph(step: Step) -> Step:
    """The first call records the whole step as one CUDA graph, which then runs without Python."""
    graph = torch.cuda.CUDAGraph()

    @functools.cache
    def outputs() -> list[torch.Tensor]:
        with torch.cuda.stream(stream := torch.cuda.Stream()):
            stream.wait_stream(torch.cuda.default_stream())
            for _ in range(3):
                step()
        with torch.cuda.graph(graph, stream=stream):
            return step()

    def replay() -> list[torch.Tensor]:
        found = outputs()
        graph.replay()
        return found

    return replay


def _loss(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    known = (labels != ABSENT).float()
    total = nn.functional.binary_cross_entropy_with_logits(logits.float(), labels.float(), known, reduction="sum")
    return total / known.sum()


def export_onnx(load: Workload, path: pathlib.Path) -> None:
    batch = _tensors(load, padded=False, device="cpu")[0]
    axes = {name: {0: "rows"} for name in INPUTS}
    axes["token_ids"][1] = axes["span_ids"][1] = "length"
    axes["features"][1] = "slots"
    inputs = tuple(batch[name] for name in INPUTS)
    torch.onnx.export(Peer(load).eval(), inputs, path, input_names=list(INPUTS), dynamic_axes=axes, dynamo=False)


def device_memory() -> int | None:
    return torch.cuda.max_memory_allocated() if torch.cuda.is_available() else None
