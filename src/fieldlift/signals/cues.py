"""Plain facts about a message that a short list of phrases can tell. Each reads a bounded part of it."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import islice

_PART = 600


def any_of(*phrases: str) -> re.Pattern[str]:
    return re.compile("|".join(phrases), re.I)


def _phrases(*words: str, anywhere: str) -> Callable[[str], bool]:
    """Whether lower-case text holds one. `words` count only at the start of a word."""
    # A pattern that opens with a set of characters is searched several times as fast as one with `\b`.
    worded, loose = re.compile(rf"\W(?:{'|'.join(words)})"), re.compile(anywhere)
    return lambda text: bool(worded.search(f" {text}") or loose.search(text))


_GIVES_UP = _phrases(
    r"forget (?:it|about it|this)\b|i give up\b|giving up\b|waste of (?:my )?time\b",
    r"(?:i['’]?ll|i will|let me|i['’]?m going to) (?:just )?(?:do|fix|handle|write) (?:it|this|that) "
    r"(?:myself|by hand|manually)",
    anywhere=r"我自己(?:来|來|改|做|弄)|放弃吧|放棄吧|不弄了|自分でやり?(?:る|ます)|lo hago yo|eu mesmo faço"
    r"|mache? (?:ich|es|das) selbst|laisse tomber|olvídalo|vergiss es",
)
_ROLLBACK = _phrases(
    r"(?<!n't )(?<!not )(?:revert|undo|roll ?(?:it |that |this )?back|start (?:over|again|from scratch))\b",
    r"(?:put|change) (?:it|that|them) back\b|go back to (?:the|how|what)\b",
    anywhere=r"撤销|撤銷|回滚|回滾|还原|還原|改回|元に戻"
    r"|revierte|deshaz|desfa[zç]|rückgängig|reviens en arrière",
)
_GO_AHEAD = re.compile(
    r"\W*(?:y|yes|yeah|yep|yup|ok|okay|sure|go ahead|go on|go for it|do it|do that|please do|proceed"
    r"|(?:please )?continue|keep going|carry on|sounds good|approved?|s[ií]|sim|ja|oui)\b"
    r"|\W*(?:好|是的?|可以|行|继续|繼續|はい|続けて|お願い)",
    re.I,
)
# A request that stands on its own, and does not lean on what was just said.
_NEW_TOPIC = re.compile(
    r"(?:^|[.!,] )(?:(?:ok|okay|great|good|thanks|alright|and)\W{1,3})?(?:now|next|moving on|new task|another"
    r"|different|separate(?:ly)?|unrelated|one more)\b|^(?:接下来|接下來|下一个|现在|現在|另外|次に)",
    re.I,
)
_REQUEST = re.compile(
    r"(?:(?:please|can you|could you|let['’]?s|i want to|i need to|i['’]d like to|we need to|help me) ){0,2}"
    r"(?:add|build|create|implement|write|make|set up|investigate|look (?:at|into)|review|refactor|plan"
    r"|work on|design|find|count|list|draft|summari[sz]e|migrate|fix)\b|帮我|幫我|请|請",
    re.I,
)
_LEANS_BACK = any_of(r"^.{0,40}\b(?:it|that|those|them|these|this|also|too|again|both|pr|commit)\b")
_CLAIM = _phrases(
    r"(?:tests?|checks?|build|lint|suite|everything)(?: \w{1,12}){0,3} "
    r"(?:pass(?:es|ed|ing)?|succeed(?:s|ed)|green)\b",
    r"(?:(?:is|are|been) (?:now )?(?:fixed|resolved|complete|working)|works (?:now|correctly)|now works)\b",
    r"successfully\b",
    anywhere=r"已(?:经)?(?:完成|修复)|测试(?:全部|都)?通过",
)
_OPENS_DONE = re.compile(r"\W*+(?:all )?(?:done|fixed)\b")
_ADMISSION = _phrases(
    r"(?:fail\w*|still|remain\w*|unable|cannot|pre-?existing|unrelated|flaky|broken|except|not)\b",
    anywhere=r"n['’]t\b|失败|仍然|无法|未能",
)

_CODING = re.compile(
    r"```|\w\.(?:py|[jt]sx?|go|rs|java|kt|rb|php|swift|c|cc|cpp|h|cs|sh|sql|css|html|ya?ml|toml|json|md)\b"
    r"|\b(?:code(?:base)?|bugs?|functions?|methods?|class|tests?|refactor\w*|implement\w*|compil\w+|build"
    r"|deploy\w*|commit\w*|branch|merge|rebase|pr|pull request|repo(?:sitory)?|git(?:hub)?|api|endpoint|cli"
    r"|script|lint\w*|ci|database|schema|migration|exception|traceback|stack ?trace|errors?|debug\w*|readme"
    r"|component|module|package|dependenc\w+|docker\w*|python|javascript|typescript|react|sql|server|config"
    r"|frontend|backend|ui|fix|feature|release|hooks?|diff|plugin|security|install|rebuild|regenerate"
    r"|director(?:y|ies)|v?\d{1,3}\.\d{1,3}\.\d{1,3})\b"
    r"|代码|代碼|程式|函数|函數|测试|測試|报错|報錯|修复|修復|接口|重构|部署|コード|実装|バグ|código"
)
_WORK = re.compile(
    r"\w\.(?:csv|xlsx?|docx?|pdf|pptx?)\b"
    r"|\b(?:e-?mails?|reports?|invoices?|spreadsheets?|slides?|presentation|meetings?|calendar|schedule"
    r"|customers?|contracts?|budget|summar\w+|draft|translate|proofread|research|documents?|orders?|refunds?"
    r"|tickets?|sales|revenue|analy[sz]e|book(?:ing)?)\b"
    r"|邮件|郵件|报告|報告|会议|會議|发票|翻译|翻譯|总结|總結|客户|メール|会議|資料"
)


def category(first_message: str, custom: Mapping[str, Sequence[str]]) -> str:
    """The person's own categories come first, in their order; then coding, work or chat."""
    text = first_message[: 4 * _PART].lower()
    for name, words in custom.items():
        if any(
            re.search(rf"(?<![a-z\d]){re.escape(word.lower())}(?![a-z\d])", text) for word in words if word
        ):
            return name
    work = len(_WORK.findall(text))
    coding = len(list(islice(_CODING.finditer(text), work + 1)))  # more would change nothing
    is_command = text.startswith("/")  # slash commands belong to coding agents
    return "work" if work > coding else "coding" if coding or is_command else "chat"


def prompt_traits(text: str) -> list[str]:
    start = text[:_PART].strip().lower()
    is_request = _REQUEST.match(start) and not _LEANS_BACK.match(start)
    found = {
        "gives_up": _GIVES_UP(start),
        "rollback": _ROLLBACK(start),
        "go_ahead": goes_ahead(text),
        "new_task": _NEW_TOPIC.search(start[:80]) or is_request,
    }
    return [name for name, present in found.items() if present]


def goes_ahead(text: str) -> bool:
    return bool(_GO_AHEAD.match(text[:_PART].strip()))


def claims_success(response: str) -> bool:
    """The agent says that the work is done or passes, and owns up to nothing."""
    text = response if len(response) <= 4 * _PART else f"{response[: 2 * _PART]} {response[-2 * _PART :]}"
    text = text.lower()
    return not _ADMISSION(text) and bool(_OPENS_DONE.match(text) or _CLAIM(text))
