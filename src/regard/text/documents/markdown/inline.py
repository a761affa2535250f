"""The pieces of a Markdown paragraph. The parser keeps no offsets, so each token is made to account for its source."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt, rules_inline
from markdown_it.parser_inline import RuleFuncInlineType
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markdown_it.utils import EnvType

from regard.text.documents.elements import Elements
from regard.text.documents.html import TEMPLATE, html_pieces, joined, template_role
from regard.text.documents.pieces import Piece, Role, markup, text_pieces

URL_TAIL = r":///?(?=[^\W_])[\w.~/:?#@!$'()+,;=%-]*[^\W_]"  # in which `_` and `~` are no markup
_ADDED = {
    Role.TEXT: re.compile(URL_TAIL),
    Role.BOUNDARY: re.compile(
        r"\A\[[ xX]\](?=\s)|\A\[![\w-]+\][+-]?|\A\[TOC\]\Z"  # a task's box, an alert, a table of contents
        r"|(?<![^\n]):(?:::.*|(?= ))"  # a container's fence, a definition
        r"|\{(?::| ?[#.])[^{}\n]+\}"  # attributes
    ),
    Role.VERBATIM: re.compile(
        r"\[\^[^\s\[\]]+\]|\[\[[^\[\]\n]+\]\](?![(\[])"  # a footnote, a wiki's link
        r"|\$\$[^$]+\$\$|\$(?![\s$])[^$`]+(?<![\s\\])\$(?!\w)"  # math, but not prices
        r"|(?<!\w):[a-z][a-z0-9_+-]*:(?![\w`])|\{[\w:-]+\}`[^`]+`"  # an emoji's name, a role
    ),
}
_TARGET = re.compile(rf"(?<=\]\()(?:{TEMPLATE.pattern}|[^\s()])*+")  # in which a template's tag may have spaces
_HARD_BREAK = re.compile(r"((?<! ) {2,}\n)")


def _push(state: StateInline, role: Role, raw: str) -> None:
    if role is Role.TEXT:
        state.append_pending(raw)
    else:
        token = state.push("whole", "", 0)
        token.content, token.meta["role"] = raw, role


def _added(state: StateInline, silent: bool) -> bool:
    """Syntax that CommonMark lacks."""
    first = state.src[state.pos]
    if first not in "[{<:$" or (silent and first == "["):  # or it would pass for a link within a link
        return False
    for role, pattern in (*_ADDED.items(), (None, TEMPLATE)):
        if found := pattern.match(state.src, state.pos, state.posMax):
            if not silent:
                _push(state, role or template_role(found[0]), found[0])
            state.pos = found.end()
            return True
    return False


def _whole(rule: RuleFuncInlineType) -> RuleFuncInlineType:
    def whole(state: StateInline, silent: bool) -> bool:
        start = state.pos
        if (matched := rule(state, True)) and not silent:
            raw = state.src[start : state.pos]
            _push(state, Role.VERBATIM if raw.strip("`") else Role.TEXT, raw)
        return matched

    return whole


def _link(state: StateInline, silent: bool) -> bool:
    if (matched := rules_inline.link(state, silent)) and not silent:
        state.tokens[-1].meta["end"] = state.pos
    return matched


_PARSER = MarkdownIt("commonmark", {"strikethrough_single_tilde": True}).enable("strikethrough").disable("newline")
_PARSER.validateLink = lambda url: True  # type: ignore[method-assign]  # nothing is rendered here
_PARSER.inline.ruler.after("text", "added", _added)
_PARSER.inline.ruler.at("backticks", _whole(rules_inline.backtick))
_PARSER.inline.ruler.at("image", _whole(rules_inline.image))
_PARSER.inline.ruler.at("autolink", _whole(rules_inline.autolink))
_PARSER.inline.ruler.at("link", _link)


def inline_pieces(source: str, env: EnvType) -> Iterator[Piece]:
    """Only a hard break keeps its newline."""
    return joined(_pieces(source, env))


def _pieces(source: str, env: EnvType) -> Iterator[Piece]:
    flat, elements, start = source.replace("\n", " "), Elements(), 0
    opened: list[tuple[int, Role | None]] = []
    masked = _TARGET.sub(lambda target: target[0].replace(" ", "x"), source)
    for token in _PARSER.inline.parse(masked, _PARSER, env, []):
        end = token.meta.get("end", start + _length(token))
        raw, kept = flat[start:end], elements.keeping
        if token.nesting > 0:
            opened.append((end, kept))
        elif token.nesting < 0:
            inside, kept = opened.pop()  # both ends of a pair stay, or neither
        if token.type == "html_inline":
            yield from html_pieces(raw, elements, start)
        elif kept:
            yield markup(kept, start, source[start:end] if token.type == "hardbreak" else raw)
        elif token.nesting:
            # A link that is found by its own text must go on naming that text.
            text = f"][{flat[inside:start]}]" if raw in ("]", "][]") else raw
            yield Piece(Role.OPEN if token.nesting > 0 else Role.CLOSE, start, raw, text, token.tag, fragile=True)
        elif token.type == "text":
            yield from _text(start, source[start:end])
        elif token.type == "text_special":
            yield Piece(Role.TEXT, start, raw, token.content)
        elif token.type == "hardbreak":
            yield markup(Role.LINE, start, source[start:end])
        else:
            yield markup(token.meta["role"], start, raw)
        start = end


def _length(token: Token) -> int:
    return {"link_open": len("["), "hardbreak": len("\\\n")}.get(token.type, len(token.markup or token.content))


def _text(start: int, text: str) -> Iterator[Piece]:
    for place, part in enumerate(_HARD_BREAK.split(text)):
        yield from [markup(Role.LINE, start, part)] if place % 2 else text_pieces(start, part.replace("\n", " "))
        start += len(part)
