"""What simulated people say, and what simulated agents run."""

PROJECTS = ("billing", "storefront", "search")

OPENERS = (
    "Add paging to the orders endpoint",
    "Fix the date parsing bug in the importer",
    "Write tests for the discount rules",
    "Refactor the retry logic in client.py so that every request shares one back-off policy",
    "Upgrade the database driver and fix whatever breaks",
)
ANSWERS = ("I changed the handler.", "The change is in place.", "I updated the module and its tests.")

REPLIES = {
    "confirm": ("That fixed it.", "It works now.", "The tests pass now.", "Looks good.", "可以了"),
    "praise": ("Nice work!", "Great job, thanks.", "Good catch, thank you!", "Well done."),
    "complaint": ("Still broken.", "It still doesn't work.", "That didn't work.", "还是不行"),
    "correction": (
        "No, use the existing helper instead.",
        "Revert that change.",
        "No, I meant the other file.",
        "Don't rename it, keep the old name instead.",
    ),
    "none": (
        "Now add a changelog entry.",
        "Commit and push.",
        "How does the cache expire?",
        "Next, write the migration.",
        "Continue.",
    ),
}

# A command, its exit code and its output.
WORKING = (
    ("pytest -q", 0, "41 passed in 2.3s"),
    ("git status --short", 0, " M src/orders.py"),
    ("grep -rn legacy_total src", 1, ""),
    ("ls src", 0, "client.py\norders.py"),
    ("pytest -q tests/test_orders.py", 1, "FAILED tests/test_orders.py::test_paging\n1 failed, 7 passed"),
)
BROKEN = (
    ("pyhton manage.py check", 127, "bash: pyhton: command not found"),
    ("cat src/order.py", 1, "cat: src/order.py: No such file or directory"),
    ("git log --latest", 128, "fatal: unrecognized argument: --latest"),
)
