# Every policy on the fixed and the joint network, over five seeds: Table 2 of the MVSelect paper.
set: {stages: [task, selector, joint]}
seeds: 5
