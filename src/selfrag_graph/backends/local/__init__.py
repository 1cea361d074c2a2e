"""Small models that run on this machine, and the rules that help them.

`backend` makes roles of `gate`, `relevance`, `support`, `utility`, `extractive` and `rewriter`.
`critic` runs the model that most of them ask: `reading` asks it whether a passage answers,
`checker` whether a claim is backed, and `follow_ups` what a question leaves out. It is slow, so
`skimming` and `evidence` first choose the lines that it reads.
"""
