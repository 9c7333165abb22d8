"""Markdown tables, printed a row at a time."""


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def print_heading(*titles):
    print(f"\n| {' | '.join(titles)} |\n|---|{'--:|' * (len(titles) - 1)}")
