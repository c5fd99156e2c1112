"""Remove the HTML that a visitor can't see. What a click reveals, such as a tab or an accordion, stays."""

import re

from lxml.html import HtmlElement

_DECLARATION = re.compile(r"(?:^|;)\s*(display|visibility)\s*:\s*([\w-]+)")
_PANEL_NAME = re.compile(
    r"accordion|collaps|expand|spoiler|toggle|disclosure|(?:read|show)[_-]?more"
    r"|(?<![a-z])(?:faqs?|answer|tabs?|tab(?:pane|panel|content|item))(?![a-z])"
)
_TOGGLE_NAME = re.compile(r"question|toggle|trigger|collapsible|accordion|(?:read|show)[_-]?more")
_PANEL_ATTRIBUTES = ("aria-labelledby", "data-tab", "data-tab-content", "x-show", "x-collapse")
_TOGGLE_TARGETS = (
    "//@aria-controls|//@data-target|//@data-bs-target|//a/@href[starts-with(., '#')]"
    "|//@onclick|//a/@href[starts-with(., 'javascript:')]"
)
_HEADINGS = ("h2", "h3", "h4", "h5", "h6")
_BODY_TEXT = ("p", "ul", "ol", "table", "pre", "h1")
_REACT_STREAM_ID = re.compile(r"S:[\da-f]+")  # React sends part of a page hidden, then a script moves it into place.


def drop_hidden(root: HtmlElement) -> None:
    """Call this before removing any button, because buttons show which hidden elements are only collapsed."""
    _drop_hidden_columns(root)
    hidden = [element for element in root.xpath(".//template|.//*[@hidden or @style]") if _is_hidden(element)]
    if not hidden:
        return
    toggled_ids = {name for target in root.xpath(_TOGGLE_TARGETS) for name in re.findall(r"[\w:-]+", target)}
    # Decide for every element before removing any, because the decision looks at its siblings.
    for element, is_revealed in [(element, _is_revealed(element, toggled_ids)) for element in hidden]:
        if is_revealed:
            element.attrib.pop("hidden", None)
            element.attrib.pop("style", None)
        elif element.tag in ("td", "th") and _inline_style(element).get("visibility") == "hidden":
            element.text, element[:] = None, []  # An invisible cell still takes its place in the row.
            del element.attrib["style"]
        else:
            element.drop_tree()


def _drop_hidden_columns(root: HtmlElement) -> None:
    for header in root.xpath(".//th[@data-hidden or @hidden]")[::-1]:
        position = len(header.xpath("preceding-sibling::*")) + 1
        for cell in header.xpath(f"ancestor::table[1]//tr/*[{position}]"):
            cell.drop_tree()


def _inline_style(element: HtmlElement) -> dict[str, str]:
    return dict(_DECLARATION.findall(element.get("style", "").lower()))


def _is_hidden(element: HtmlElement) -> bool:
    style = _inline_style(element)
    if element.tag == "template" or style.get("visibility") in ("hidden", "collapse"):
        return True
    if "display" in style:  # An inline style overrides the attribute.
        return style["display"] == "none"
    return "hidden" in element.attrib and element.get("hidden") != "until-found"


def _is_revealed(element: HtmlElement, toggled_ids: set[str]) -> bool:
    """Tell whether a visitor gets to see a hidden element, after a click or once the page has loaded."""
    if element.tag == "template":
        return False
    return element.get("id") in toggled_ids or _is_panel(element) or _follows_toggle(element) or _is_page(element)


def _is_panel(element: HtmlElement) -> bool:
    if element.get("role") == "tabpanel" or any(name in element.attrib for name in _PANEL_ATTRIBUTES):
        return True
    if _PANEL_NAME.search(_names(element)):
        return True
    # In an accordion or a set of tabs, a panel may have no name. What is hidden amid a panel's text is no panel.
    parent, previous = element.getparent(), element.getprevious()
    if parent is None or parent.tag == "body" or not _PANEL_NAME.search(_names(parent)):
        return False
    neighbour = previous if previous is not None else element.getnext()
    has_loose_text = bool((parent.text or "").strip() or (element.tail or "").strip())
    return neighbour is not None and neighbour.tag not in _BODY_TEXT and not has_loose_text


def _follows_toggle(element: HtmlElement) -> bool:
    """Tell whether the element comes right after a control that opens it, or a question that only it answers."""
    previous, following = element.getprevious(), element.getnext()
    if previous is None:
        return False
    if previous.tag == "dt" or previous.xpath("(.|*)[@aria-expanded]"):
        return True
    if element.xpath("ancestor::form") or previous.tag == "form":  # A form hides its success and error messages.
        return False
    if previous.tag == "button" or "onclick" in previous.attrib or _TOGGLE_NAME.search(previous.get("class", "")):
        return True
    is_question = previous.tag in _HEADINGS and previous.text_content().strip().endswith(("?", "？"))
    return is_question and (following is None or following.tag in _HEADINGS)


def _is_page(element: HtmlElement) -> bool:
    """Some sites hide the whole page until their scripts have loaded."""
    if element.tag == "body" or _REACT_STREAM_ID.fullmatch(element.get("id", "")):
        return True
    landmarks = element.xpath("descendant-or-self::main|.//h1")
    return bool(landmarks) and len(landmarks) == len(element.xpath("//main|//h1"))


def _names(element: HtmlElement) -> str:
    return f"{element.get('class', '')} {element.get('id', '')}".lower()
