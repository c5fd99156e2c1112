"""Put each tab's label over its own panel. In the HTML, all the labels come first and then all the panels."""

import re

from lxml.html import Element, HtmlElement

MAX_LABEL_CHARACTERS = 60
END = "tabs-end"  # The tag of an element that marks where the last panel ends.

_TABS = re.compile(r"(?<![a-z])tab(?:s|bed|list|nav|links?|bar)?(?![a-z])|nav-pills")
_TARGETS = ("aria-controls", "data-bs-target", "data-target", "data-tab", "href")
_HEADINGS = ("h2", "h3", "h4", "h5", "h6")


def label_tabs(root: HtmlElement) -> None:
    by_id = {element.get("id"): element for element in root.xpath(".//*[@id]")}
    for strip in list(root.iterdescendants("*")):
        if strip.get("role") != "tablist" and not _TABS.search(
            re.sub("(?=[A-Z])", " ", strip.get("class", "")).lower()
        ):
            continue
        if labels := strip.xpath("label[following-sibling::*[1][self::div]]"):  # Labels and panels alternate.
            _move([(label, label.getnext()) for label in labels])
        elif (labels := _labels(strip)) and (
            panels := _named_panels(labels, by_id) or _panels_after(strip, len(labels))
        ):
            _move([*zip(labels, panels, strict=True)])


def _labels(strip: HtmlElement) -> list[HtmlElement]:
    labels = strip.xpath(".//*[@role='tab']") or [
        child for child in strip.iterchildren("*") if child.text_content().strip()
    ]
    are_short = all(len(label.text_content().strip()) <= MAX_LABEL_CHARACTERS for label in labels)
    are_controls = all(label.tag in ("li", "a", "button", "label") or label.get("role") == "tab" for label in labels)
    return labels if are_short and are_controls else []


def _named_panels(labels: list[HtmlElement], by_id: dict[str, HtmlElement]) -> list[HtmlElement]:
    names = ([part.get(name, "").lstrip("#") for part in label.iter("*") for name in _TARGETS] for label in labels)
    panels = [next((by_id[name] for name in own if name in by_id), None) for own in names]
    found = [
        panel for panel in panels if panel is not None and panel.tag not in _HEADINGS and panel.text_content().strip()
    ]
    return found if len({*found}) == len(labels) else []


def _panels_after(strip: HtmlElement, count: int) -> list[HtmlElement]:
    """The panels follow the strip or its wrapper, by themselves or in a wrapper of their own."""
    for start in [strip, *list(strip.iterancestors())[:2]]:
        if following := start.xpath("following-sibling::*[normalize-space()]"):
            inner = following[0].xpath("*[normalize-space()]")
            choices = (start.xpath("following-sibling::*[@role='tabpanel']"), inner, following)
            return next((panels for panels in choices if len(panels) == count and all(map(_is_box, panels))), [])
    return []


def _is_box(element: HtmlElement) -> bool:
    return element.tag in ("div", "section", "article")


def _move(tabs: list[tuple[HtmlElement, HtmlElement]]) -> None:
    for label, panel in tabs:
        text = " ".join(label.text_content().split())
        label.drop_tree()
        for heading in panel.iter(*_HEADINGS):  # A heading would end the label's section.
            heading.text = f"{text}: {heading.text or ''}"
        summary = Element("summary")
        summary.text, summary.tail, panel.text = text, panel.text, None
        panel.insert(0, summary)
        panel.set("role", "tabpanel")
    tabs[-1][1].append(Element(END))
