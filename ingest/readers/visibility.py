"""Remove the HTML that a visitor can't see. What a click reveals, such as a tab or an accordion, stays."""

import re
from collections.abc import Iterator

import tinycss2
from lxml.html import HtmlElement

_DECLARATION = re.compile(r"(?:^|;)\s*([\w-]+)\s*:\s*([\w.-]+)")
_OFF_SCREEN = re.compile(r"-\d{4,}(?:px|em)")
# The classes by which CSS frameworks and site builders hide an element, and those that show it on some screens.
_HIDING_CLASS = re.compile(
    r"(?:is-|u-|js-)?(?:hidden|hide|invisible)|d-none|.*__hidden|w-(?:form-done|form-fail|dyn-empty|condition-invisible)"
)
_SHOWING_CLASS = re.compile(r"\S+:(?:block|flex|grid|inline|table|visible|contents|not-sr-only)\S*|d-\w\w-(?!none)\S+")
_HIDDEN_ON_SCREEN = re.compile(r"hid(?:e|den)[-_]+(?:on-|for-)?(desktop|lg|large|mobile|phone|xs|small)\b")
_WIDE_SCREENS = {"desktop", "lg", "large"}
_SCREEN_READER_CLASS = re.compile(r"sr-only|visually-?hidden|screen-reader-(?:text|only)")
# Shopify's themes print every part of a price, and show each in one state. The regular price is hidden in that state.
_SHOPIFY_PRICE_PARTS = dict.fromkeys(["price__regular", "price__sale", "price__badge-sale"], "price--on-sale")
_SHOPIFY_PRICE_PARTS["price__badge-sold-out"] = "price--sold-out"
_PLAIN_SELECTOR = re.compile(r"\w*[.#][\w-]+(?:\s+\w*[.#][\w-]+)*")  # Such as "p.note" or "#contact .sent".
_CLASS_OR_ID = re.compile(r"[.#][\w-]+")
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

Selector = tuple[str, ...]  # "#contact p.sent" is ("#contact", ".sent").


def drop_hidden(root: HtmlElement) -> None:
    """Call this before removing any button, because buttons show which hidden elements are only collapsed."""
    _drop_hidden_columns(root)
    hidden = [element for element in root.xpath(".//template|.//*[@hidden or @style or @class]") if _is_hidden(element)]
    if not hidden:
        return
    toggled_ids = {name for target in root.xpath(_TOGGLE_TARGETS) for name in re.findall(r"[\w:-]+", target)}
    # Decide for every element before removing any, because the decision looks at its siblings.
    for element, is_revealed in [(element, _is_revealed(element, toggled_ids)) for element in hidden]:
        if is_revealed:
            element.set("style", "display: block")
        elif element.tag in ("td", "th") and _inline_style(element).get("visibility") == "hidden":
            element.text, element[:] = None, []  # An invisible cell still takes its place in the row.
            del element.attrib["style"]
        else:
            element.drop_tree()


def apply_stylesheets(root: HtmlElement) -> None:
    """Mark what the page's own styles hide or strike out by classes and ids, unless another rule may show it."""
    css = "".join(root.xpath("//style/text()"))
    hiding, striking, showing = set[Selector](), set[Selector](), set[str]()
    for rule in tinycss2.parse_stylesheet(css) if re.search("none|hidden|line-through", css) else ():
        if rule.type not in ("qualified-rule", "at-rule") or not rule.content:
            continue
        selectors, body = tinycss2.serialize(rule.prelude), tinycss2.serialize(rule.content)
        plain = {
            tuple(_CLASS_OR_ID.findall(part))
            for part in selectors.split(",")
            if _PLAIN_SELECTOR.fullmatch(part.strip())
        }
        if re.search(r"(?i)display\s*:\s*(?!none|\s)|visibility\s*:\s*visible", body):
            showing.update(_CLASS_OR_ID.findall(selectors + (body if rule.type == "at-rule" else "")))
        elif re.search(r"(?i)display\s*:\s*none|(?<!-)visibility\s*:\s*hidden", body):
            hiding |= plain
        if "line-through" in body.lower():
            striking |= plain
    for element in _selected(root, {selector for selector in hiding if selector[-1] not in showing}):
        element.set("hidden", "")
    for element in _selected(root, striking):
        element.tag = "del"


def place_streamed_parts(root: HtmlElement) -> None:
    """React sends parts of a page hidden at its end, and a script then moves each to its placeholder."""
    places = {
        element.get("id")[2:]: element
        for element in root.xpath("//template[starts-with(@id, 'P:') or starts-with(@id, 'B:')]")
    }
    for part in root.xpath("//*[@hidden][starts-with(@id, 'S:')]"):
        del part.attrib["hidden"]
        if (place := places.get(part.get("id")[2:])) is not None and part not in place.iterancestors():
            place.addnext(part)


def _selected(root: HtmlElement, selectors: set[Selector]) -> Iterator[HtmlElement]:
    """Yield the elements that match. A descendant selector, such as ".contact .sent", matches only inside a form.

    In a form, such a rule hides a message like "Sent!". Elsewhere it often hides an answer that opens on a click.
    """
    targets = {selector[-1] for selector in selectors}
    for element in root.xpath("//body//*[@class or @id]") if selectors else ():
        if own := _classes_and_id(element) & targets:
            is_in_form = element.xpath("ancestor::form[not(.//h1)]")  # Some sites wrap the whole page in one.
            of_ancestors = set[str]().union(*map(_classes_and_id, element.iterancestors() if is_in_form else ()))
            if any(selector[-1] in own and of_ancestors.issuperset(selector[:-1]) for selector in selectors):
                yield element


def _classes_and_id(element: HtmlElement) -> set[str]:
    return {f"#{element.get('id')}", *(f".{name}" for name in element.classes)}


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
    is_tiny = style.get("font-size") in ("0", "0px", "0pt", "1px") and not len(
        element
    )  # A wrapper's children may be larger.
    if is_tiny or any(_OFF_SCREEN.fullmatch(style.get(side, "")) for side in ("left", "top", "text-indent")):
        return True
    if "display" in style:  # An inline style overrides the attribute and the classes.
        return style["display"] == "none"
    classes = element.get("class", "").split()
    if state := next(filter(None, map(_SHOPIFY_PRICE_PARTS.get, classes)), None):
        is_in_state = element.xpath("ancestor::*[contains(@class, $state)]", state=state)
        return bool(is_in_state) == ("price__regular" in classes)
    if any(map(_SCREEN_READER_CLASS.fullmatch, classes)):  # In a table, such a text names an icon.
        return not element.xpath("ancestor::table")
    is_hidden_by_class = any(map(_HIDING_CLASS.fullmatch, classes)) and not any(map(_SHOWING_CLASS.fullmatch, classes))
    screens = {match[1] for name in classes if (match := _HIDDEN_ON_SCREEN.search(name))}
    is_hidden_by_class |= bool(screens & _WIDE_SCREENS and screens - _WIDE_SCREENS)
    return is_hidden_by_class or ("hidden" in element.attrib and element.get("hidden") != "until-found")


def _is_revealed(element: HtmlElement, toggled_ids: set[str]) -> bool:
    """Tell whether a visitor gets to see a hidden element, after a click or once the page has loaded."""
    if element.tag == "template" or any(map(_SCREEN_READER_CLASS.fullmatch, element.classes)):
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
    if element.tag == "body":
        return True
    landmarks = element.xpath("descendant-or-self::main|.//h1")
    return bool(landmarks) and len(landmarks) == len(element.xpath("//main|//h1"))


def _names(element: HtmlElement) -> str:
    return f"{element.get('class', '')} {element.get('id', '')}".lower()
