% N queens in six common ways.
%? by_permutation(5, Qs)
%? by_selection(6, Qs)
%? by_template([1/A, 2/B, 3/C, 4/D])
%? by_diagonals(6, Qs)
%? by_columns(6, Qs)
%? by_forall(5, Qs)
%? first_solution(Qs)
:- use_module(library(lists)).

by_permutation(N, Qs) :- numlist(1, N, Ns), permutation(Ns, Qs), safe(Qs).
safe([]).
safe([Q|Qs]) :- no_attack(Q, Qs, 1), safe(Qs).
no_attack(_, [], _).
no_attack(Q, [Q1|Qs], D) :- Q =\= Q1 + D, Q =\= Q1 - D, D1 is D + 1, no_attack(Q, Qs, D1).

by_selection(N, Qs) :- range(1, N, Ns), place(Ns, [], Qs).
range(N, N, [N]).
range(M, N, [M|Ns]) :- M < N, M1 is M + 1, range(M1, N, Ns).
place([], Qs, Qs).
place(Unplaced, Safe, Qs) :- select(Q, Unplaced, Rest), \+ attack(Q, Safe), place(Rest, [Q|Safe], Qs).
attack(X, Xs) :- attack(X, 1, Xs).
attack(X, N, [Y|_]) :- X is Y + N ; X is Y - N.
attack(X, N, [_|Ys]) :- N1 is N + 1, attack(X, N1, Ys).

first_solution(Qs) :- once(by_selection(6, Qs)).

by_template([]).
by_template([X/Y | Others]) :- by_template(Others), member(Y, [1,2,3,4,5,6,7,8]), apart(X/Y, Others).
apart(_, []).
apart(X/Y, [X1/Y1 | Others]) :- Y =\= Y1, Y1 - Y =\= X1 - X, Y1 - Y =\= X - X1, apart(X/Y, Others).

by_diagonals(N, Qs) :- length(Qs, N), place_all(N, Qs, _, _).
place_all(0, _, _, _).
place_all(I, Qs, Ups, [_|Downs]) :- I > 0, J is I - 1, place_all(J, Qs, [_|Ups], Downs), place_one(I, Qs, Ups, Downs).
place_one(Q, [Q|_], [Q|_], [Q|_]).
place_one(Q, [_|Qs], [_|Ups], [_|Downs]) :- place_one(Q, Qs, Ups, Downs).

by_columns(N, Qs) :- length(Qs, N), fill(Qs, N).
fill([], _).
fill([Q|Qs], N) :- fill(Qs, N), between(1, N, Q), \+ member(Q, Qs), no_attack(Q, Qs, 1).

by_forall(N, Qs) :-
    length(Qs, N), numlist(1, N, Ns), permutation(Qs, Ns),
    forall((nth1(I, Qs, A), nth1(J, Qs, B), I < J), abs(A - B) =\= J - I).
