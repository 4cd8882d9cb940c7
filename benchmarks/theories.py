"""Learning with a theory: EBG on the student loans, and `theory=true` on the promoters.

Run: python benchmarks/theories.py DIRECTORY [LEARNER...]
DIRECTORY has student-loan/ and promoters/ as CSV files.
Both are from the UCI repository: the loans by M. Pazzani; the promoters by C. Harley and R. Reynolds, with
M. Noordewier's theory.
"""

import csv
import sys
from pathlib import Path

import kbl
from kbl.model.literals import quote

LOAN_RELATIONS = (
    "armed_forces disabled enlist enrolled filed_for_bankrupcy longest_absense_from_school male peace_corps school "
    "unemployed"
)
LOAN_THEORY = """
key student
attribute class: {neg, pos}
target class

class(S, pos) :- continuously_enrolled(S) ; deferred(S).
continuously_enrolled(S) :- longest_absense_from_school(S, Months), Months < 6, enrolled_over(S, 5).
enrolled_over(S, Least) :- enrolled(S, School, Units), school(School), Units > Least.
deferred(S) :- enlist(S, Body), armed_forces(Body).
deferred(S) :- enlist(S, Body), peace_corps(Body).
deferred(S) :- filed_for_bankrupcy(S) ; unemployed(S).
deferred(S) :- enrolled_over(S, 11).
deferred(S) :- disabled(S).

# The same facts as attributes, for the inductive learners.
attribute absence, units: integer
attribute enlisted, bankrupt, jobless, impaired, man: boolean
absence(S, Months) :- longest_absense_from_school(S, Months).
units(S, Most) :- example(S), findall(Units, enrolled(S, _, Units), All), max_list([0 | All], Most).
enlisted(S) :- enlist(S, _).
bankrupt(S) :- filed_for_bankrupcy(S).
jobless(S) :- unemployed(S).
impaired(S) :- disabled(S).
man(S) :- male(S).
"""


def load_student_loans(data_directory):
    def quote_path(name):
        return quote(str(Path(data_directory, "student-loan", f"{name}.csv").absolute()))

    facts = [f"facts {name} from {quote_path(name)}" for name in LOAN_RELATIONS.split()]
    return kbl.loads("\n".join([*facts, f"examples from {quote_path('no_payment_due')}", LOAN_THEORY]))


def load_promoters(data_directory):
    def format_goal(condition):
        position, _, base = condition.partition("=")
        return f"{quote(position)}(E, {base})" if base else f"{condition}(E)"

    workbench = kbl.load(Path(data_directory, "promoters", "promoters.csv"), target="class")
    with Path(data_directory, "promoters", "theory.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    clauses = [f"{row['head']}(E) :- {', '.join(map(format_goal, row['conditions'].split()))}." for row in rows]
    workbench.tell("\n".join([*clauses, "class(E, promoter) :- promoter(E)."]))
    return workbench


def main(data_directory, *learners):
    loans = load_student_loans(data_directory)
    print(loans.learn("ebg"), loans.compare("ebg", "aq", "id3"), sep="\n")
    workbench = load_promoters(data_directory)
    for learner in learners or ("id3", "c45", "cart", "aq"):
        separator = "," if ":" in learner else ":"
        for spec in (learner, f"{learner}{separator}theory=true"):
            [score] = workbench.compare(spec, folds="loo").to_dict()["results"]
            error_count = round((1 - score["accuracy"]) * len(workbench.knowledge.table))
            print(f"promoters, {spec}: {error_count} leave-one-out errors, size {score['size']}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
