"""Keeping the live version fresh from the feedback log.

`round` makes a child of one version from what that version has not learnt; `loop` publishes it and
tidies up. How far a version has learnt is in its own card (`bookmark`), and a child goes live only
in place of its parent. That is all it takes to learn each row once, whatever is interrupted.
Each arm of a trial is such a line of versions, and learns all the rows.
"""
