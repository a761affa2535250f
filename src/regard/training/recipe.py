from dataclasses import dataclass
@dataclass(frozen=True)
class Noise:
    dropout: float = 0
    smoothing: float = 0
    agreement: float = 0
    hide_source: float = 0
    hide_target: float = 0
    split_source: float = 0
    split_target: float = 0
    split_until: float = 0
    both_ways_until: float = 0
    @property
    def copies(self) -> int:
        return 2 if self.agreement else 1
@dataclass(frozen=True)
class Updates:
    muon_rate: float
    adam_rate: float
    decay: float
    table_decay: float
    relative: bool = False
@dataclass(frozen=True)
class Recipe:
    noise: Noise
    updates: Updates
    shards: int
