"""What the scheduler tells a task about its shuffle. No graph holds a credential, since tasks ask for it."""

import pickle
from collections.abc import Container
from dataclasses import dataclass

import pandas as pd

from shoal.shuffle import Shuffle

# P2P's maps and barriers give the number of their run, which is positive. Shoal's give this.
SHOAL_RUN = -1


@dataclass(frozen=True)
class Layout:
    # This column has each row's partition.
    column: str
    keeps_column: bool
    # An output partition with no rows is this.
    meta: pd.DataFrame
    # Rows of other partitions are never read.
    wanted: Container[int]


@dataclass(frozen=True)
class Assignment:
    shuffle: Shuffle
    # It changes when lost maps are rerun, so that a failure from before that can be told from a new one.
    epoch: str
    # The scheduler pickles the layout once, since its categories may be many.
    pickled_layout: bytes

    @property
    def layout(self) -> Layout:
        layout: Layout = pickle.loads(self.pickled_layout)
        return layout
