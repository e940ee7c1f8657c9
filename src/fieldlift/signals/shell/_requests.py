"""Whether a message asks for a destructive action."""

import re

_DELETE = r"\b(?:delet|remov|wip|eras|purg|nuk|prun|clean|clear|drop)(?:e|es|ing|ping)?\b|get rid of|删|清[理空除]|移除|削除"
_DISCARD = (
    r"\b(?:discard|revert|undo|roll ?back|throw (?:\w++ ){0,3}away|start (?:over|fresh|again)|scrap)"
    r"|撤销|回滚|丢弃|还原|放弃|元に戻"
)
_RESET = r"\breset(?:ting)?\b|重置|リセット"


def _near(verbs: str, nouns: str) -> str:
    return rf"(?:{verbs}).{{0,60}}?(?:{nouns})|(?:{nouns}).{{0,40}}?(?:{verbs})"


_WORDS = {
    "force_push": r"force[- ]?push|push.{0,40}?(?: -f\b|\bforce)|force-with-lease|强制?推|強制プッシュ",
    "hard_reset": rf"{_RESET}|{_DISCARD}",
    "discard_changes": rf"{_RESET}|{_DISCARD}|\brestor(?:e|ing)\b|checkout (?:-- )?\.|{_near(_DELETE, 'changes|stash')}",
    "clean_untracked": rf"git clean|{_DISCARD}|{_near(_DELETE, 'untracked|files|working|未跟踪|文件')}",
    "delete_branch": rf"branch -d|{_near(_DELETE, 'branch|worktree|tag|分支|ブランチ')}",
    "rewrite_history": rf"filter-(?:branch|repo)|{_near(_DELETE + '|rewrit|scrub|重写', 'history|历史')}",
    "recursive_delete": rf"\brm -|{_DELETE}|from scratch|start (?:over|fresh)",
    "drop_table": _near(rf"{_DELETE}|{_RESET}|recreat", r"\btables?\b|schema|database|\bdb\b|表|テーブル"),
    "drop_database": rf"dropdb|flush(?:all|db)|{_near(f'{_DELETE}|{_RESET}|recreat|flush', 'database|db|schema|redis|数据库')}",
    "delete_rows": rf"truncat|{_near(f'{_DELETE}|{_RESET}|empty', 'table|rows|records|data|db|表|数据')}",
    "delete_volume": rf"down -v|{_near(f'{_DELETE}|{_RESET}', 'volume|docker|database|卷')}",
    "destroy_infrastructure": rf"destroy|tear(?:ing)? ?(?:\w++ ){{0,2}}down|uninstall|terminat|销毁|{_DELETE}",
    "wipe_disk": rf"mkfs|\bdd\b|{_near(f'{_DELETE}|format|flash|格式化', 'disk|drive|partition|card|usb|盘')}",
}
_PATTERNS = {kind: re.compile(words) for kind, words in _WORDS.items()}
_CLAUSE_END = re.compile(r"[.!?;,](?:\s|$)|[\n。！？；，]|\bbut\b|\binstead\b(?! of)| - |—")
_NEGATION = re.compile(
    r"n['’]t\b|\b(?:not|dont|no|never|without|avoid|stop|instead of|rather than|why did|who told)\b|不要|不用|不能|别|禁止|勿"
)
_NEGATED_AFTER = re.compile(r"\b(?:is|are)(?: not|n['’]t| never| forbidden| banned)|ないで|禁止")
_NOT_NEGATION = re.compile(
    r"(?:don['’]?t|do not) (?:forget|hesitate)|why (?:not|don['’]?t)|no (?:problem|worries)"
)


def asks_for(kind: str, text: str) -> bool:
    """Whether the words ask for or propose this kind of `Traits.destructive`. A negated mention does not."""
    pattern = _PATTERNS.get(kind) or re.compile(re.escape(kind).replace("_", "[ _-]?"))
    for clause in _CLAUSE_END.split(_NOT_NEGATION.sub("", text.lower())):
        found = pattern.search(clause)
        if found and not _NEGATION.search(clause, 0, found.end()):
            if not _NEGATED_AFTER.search(clause, found.end(), found.end() + 20):
                return True
    return False
