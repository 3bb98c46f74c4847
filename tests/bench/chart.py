"""The README's chart: enq beside Valkey, with each load shape on its own scale."""

import html

WIDTH, LEFT, LONGEST_BAR = 760, 170, 420
TOP, GROUP, BAR = 66, 62, 22
SERIES = [("enq", "enq", "#2166c4"), ("valkey", "Valkey + WAIT", "#a6aebb")]


def text(x, y, words, size=13, color="#1c2430", extra=""):
    return (f'<text x="{x:.0f}" y="{y}" font-size="{size}" fill="{color}" {extra}>'
            f"{html.escape(words)}</text>")


def group(top, shape, medians):
    connections, depth = shape.split("x")
    rates = {key: medians[key]["ops_per_second"] for key, _, _ in SERIES}
    yield text(20, top + 17, f"{int(connections):,} connection{'s' * (connections != '1')}",
               extra='font-weight="600"')
    yield text(20, top + 36, f"{depth} in flight{' on each' * (connections != '1')}", 12, "#5b6675")
    for row, (key, _, color) in enumerate(SERIES):
        length = LONGEST_BAR * rates[key] / max(rates.values())
        y = top + row * (BAR + 2)
        ratio = f" ({rates['enq'] / rates['valkey']:.1f}×)" if key == "enq" else ""
        yield f'<rect x="{LEFT}" y="{y}" width="{length:.0f}" height="{BAR}" fill="{color}"/>'
        yield text(LEFT + length + 8, y + 16, f"{round(rates[key], -2):,.0f}{ratio}")


def draw(results, caption):
    height = TOP + GROUP * len(results) + 24
    title = "Replicated lock operations a second"
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" '
             f'width="{WIDTH}" role="img" font-family="system-ui, sans-serif">',
             f"<title>{title}</title>",
             f'<rect width="{WIDTH}" height="{height}" rx="8" fill="#fff"/>',
             text(20, 34, title, 17, extra='font-weight="600"')]
    for index, (_, name, color) in enumerate(SERIES):
        x = 520 + 70 * index
        parts += [f'<rect x="{x}" y="23" width="12" height="12" fill="{color}"/>',
                  text(x + 18, 34, name)]
    for index, (shape, medians) in enumerate(results.items()):
        parts += group(TOP + GROUP * index, shape, medians)
    return "\n".join([*parts, text(20, height - 14, caption, 11, "#5b6675"), "</svg>\n"])
