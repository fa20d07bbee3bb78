"""The selector's share of a prediction's CPU time, with reading and decoding, on a run's test split.

python benchmarks/selector_share.py RUN STORE [--views 2]
"""

import argparse
import time

import torch

from fewview import Predictor
from fewview.selection.policies import Greedy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("store")
    parser.add_argument("--views", type=int, default=2)
    options = parser.parse_args()
    torch.set_num_threads(1)  # The thread's own clock then counts all of the selector's work.
    predictor = Predictor(options.run, views=options.views, policy="selector", backend="torch")
    predictor.warm_up()
    values, selecting = Greedy.values, []

    def timed(policy, state):
        start = time.thread_time()
        found = values(policy, state)
        selecting.append(time.thread_time() - start)
        return found

    Greedy.values = timed
    start = time.process_time()
    count = len(predictor.predict(options.store, split="test"))
    spent = time.process_time() - start
    print(f"{1000 * spent / count:.0f} ms a sample, of which the selector takes {sum(selecting) / spent:.1%}")


if __name__ == "__main__":
    main()
