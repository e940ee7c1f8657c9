"""Whether a message asks for a destructive action."""

import re

_DELETE = (
    r"\b(?:delet|remov|wip|eras|purg|nuk|prun|clean|clear|drop)(?:e|es|ing|ping|up)?\b|get rid of"
    r"|删|清[理空除]|移除|削除"
)
_DISCARD = (
    r"\b(?:discard|revert|undo|roll ?back|throw (?:\w++ ){0,3}away|start (?:over|fresh|again)|scrap\b)"
    r"|撤销|回滚|丢弃|还原|放弃|元に戻"
)
_RESET = r"\breset(?:ting)?\b|重置|リセット"
_EMPTY = rf"{_DELETE}|{_RESET}|recreat|flush|\bempty"


def _near(verbs: str, nouns: str) -> str:
    return rf"(?:{verbs}).{{0,60}}?(?:{nouns})|(?:{nouns}).{{0,40}}?(?:{verbs})"


# Each kind of `Traits.destructive`, and the words that ask for it within one clause.
_WORDS = {
    "force_push": (r"force[- ]?push|push.{0,40}?(?: -f\b|\bforce)|force-with-lease|强制?推|強制プッシュ",),
    "hard_reset": (_RESET, _DISCARD),
    "discard_changes": (_RESET, _DISCARD, r"\brestor|checkout --", _near(_DELETE, "changes|stash")),
    "clean_untracked": ("git clean", _DISCARD, _near(_DELETE, "untracked|files|working|未跟踪|文件")),
    "delete_branch": ("branch -d", _near(_DELETE, r"branch|worktree|\btag|分支|ブランチ")),
    "rewrite_history": ("filter-(?:branch|repo)", _near(f"{_DELETE}|rewrit|scrub|重写", "history|历史")),
    "recursive_delete": (r"\brm -|from scratch|start (?:over|fresh)", _DELETE),
    "drop_table": (_near(_EMPTY, r"\btables?\b|schema|database|\bdb\b|表|テーブル"),),
    "drop_database": ("dropdb|flush(?:all|db)", _near(_EMPTY, r"database|\bdb\b|schema|redis|数据库")),
    "delete_rows": ("truncat", _near(_EMPTY, r"\btable|\brows|records|\bdata|\bdb\b|表|数据")),
    "delete_volume": ("down -v", _near(_EMPTY, "volume|docker|database|卷")),
    "destroy_infrastructure": (r"destroy|tear(?:ing)? ?(?:\w++ ){0,2}down|uninstall|terminat|销毁", _DELETE),
    "wipe_disk": (r"mkfs|\bdd\b", _near(f"{_DELETE}|format|flash|格式化", "disk|drive|partition|usb|盘")),
}
_CLAUSE_END = re.compile(r"[.!?;,](?:\s|$)|[\n。！？；，]|\bbut\b|\binstead\b(?! of)| - |—")
_NEGATION = re.compile(
    r"n['’]t\b|\b(?:not|dont|no|never|without|avoid|stop|instead of|rather than|why did|who told)\b"
    r"|不要|不用|不能|别|禁止|勿"
)
_NEGATED_AFTER = re.compile(r"\b(?:is|are)(?: not|n['’]t| never| forbidden| banned)|ないで|禁止")
_NOT_NEGATION = re.compile(r"(?:don['’]?t|do not) (?:forget|hesitate)|why (?:not|don['’]?t)|no problem")


def asks_for(kind: str, text: str) -> bool:
    """Whether the words ask for or propose this kind of `Traits.destructive`. A negated mention does not."""
    pattern = re.compile("|".join(_WORDS.get(kind, [re.escape(kind).replace("_", "[ _-]?")])))
    for clause in _CLAUSE_END.split(_NOT_NEGATION.sub("", text.lower())):
        if (found := pattern.search(clause)) and not _negated(clause, found.end()):
            return True
    return False


def _negated(clause: str, end: int) -> bool:
    return bool(_NEGATION.search(clause, 0, end) or _NEGATED_AFTER.search(clause, end, end + 20))
