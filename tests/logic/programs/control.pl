% If-then-else, once, forall, type tests and the standard order.
%? member(S, [95, 70, 10]), grade(S, G)
%? member(K, [b, z]), lookup(K, V)
%? lookup(z, 0), X = yes
%? member(P, [tom, bob, ann]), eldest(P, C)
%? first_large([1, 9, 7, 8], X)
%? preferred(X)
%? first_descendant(D)
%? first_by_condition(X, D)
%? first_square(N)
%? collatz(27, N)
%? person(P), all_children_male(P)
%? sibling(A, B)
%? member(T, [a, 1, 2.5, f(x), [], [a], "s t"]), kind(T, K)
%? late_binding(R)
%? quicksort([3, b, 1, f(x), a, 2.5, 1], L)
%? compare(O, f(a), g), compare(P, 1, a)
%? setof(C, parent(P, C), Cs)
%? setof(P, C^parent(P, C), Ps)
%? bagof(C, parent(ann, C), Cs) ; Cs = none
%? memberchk(k-V, [j-0, k-2, k-1])
%? colouring(A, B, C)
%? visited(X)
%? aggregate_all(count, is_parent(_), N), aggregate_all(count, has_child(_), M)
:- dynamic visited/1, seen/2.
:- discontiguous parent/2.
:- table is_parent/1.

parent(tom, liz).
parent(tom, bob).
male(tom). male(bob). male(pat).
parent(bob, pat).
person(P) :- member(P, [tom, bob, liz]).
is_parent(P) :- parent(P, _).
has_child(P) :- parent(P, _).

grade(Score, Grade) :-
    (   Score >= 90 -> Grade = 'A'
    ;   Score >= 60 -> Grade = 'B'
    ;   Grade = fail
    ).

entry(b, 2).
entry(b, 1).
lookup(Key, Value) :- ( entry(Key, Value) -> true ; Value = 0 ).
eldest(P, C) :- ( parent(P, X) -> C = X ).
first_large(L, X) :- once((member(X, L), X > 5)).

option(X) :- male(X), X \== tom.
option(anyone).
preferred(X) :- once(option(X)).

descendant(A, D) :- parent(A, C), descendant(C, D).
descendant(A, D) :- parent(A, D).
first_descendant(D) :- once(descendant(tom, D)).

first_by_condition(X, D) :- ( option(X), descendant(tom, D) -> true ).
first_square(N) :- once((between(1, inf, N), N * N > 50)).

collatz(N, Steps) :-
    (   N =:= 1
    ->  Steps = 0
    ;   ( N mod 2 =:= 0 -> M is N // 2 ; M is 3 * N + 1 ),
        collatz(M, S), succ(S, Steps)
    ).

all_children_male(P) :- forall(parent(P, C), male(C)).
sibling(A, B) :- parent(P, A), parent(P, B), A \== B, A @< B.

kind(T, K) :- ( integer(T) -> K = integer ; float(T) -> K = float ; is_list(T) -> K = list ; atomic(T) -> K = atomic ; compound(T), K = compound ).

test_variable(X, R) :- ( var(X) -> R = unbound ; R = bound ).
late_binding(R) :- test_variable(X, R), X = 1.

quicksort([], []).
quicksort([P|T], S) :- split(T, P, L, G), quicksort(L, SL), quicksort(G, SG), append(SL, [P|SG], S).
split([], _, [], []).
split([H|T], P, L, G) :- ( H @=< P -> L = [H|L1], split(T, P, L1, G) ; G = [H|G1], split(T, P, L, G1) ).

colouring(A, B, C) :- dif(A, B), dif(B, C), member(A, [r, g]), member(B, [r, g]), member(C, [r, g]).
