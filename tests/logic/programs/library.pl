% The library in its several modes. The program's own last/2 and distinct/1 take the place of kbl's.
%? solve(Name, Result)
last(_, mine).
distinct([]).
distinct([H|T]) :- \+ member(H, T), distinct(T).

solve(own, X) :- last([1], X), distinct([a, b]).
solve(append, A+B) :- append(A, B, [1, 2]).
solve(append, B) :- append([1], B, [1, 2]) ; append([1], [2], B) ; append([[1], [], [3, 4]], B).
solve(append, L) :- append([1], T, L), T = [z].
solve(nth, I-X) :- nth0(I, [a, b], X) ; nth1(I, [c, d], X) ; I = 7, nth1(I, [a], X).
solve(nth4, I-X-R) :- nth1(I, [a, b], X, R) ; X = x, nth0(I, R, X, [a]).
solve(select, X-R) :- select(X, [a, b, a], R) ; X = x, select(X, R, [a, b]).
solve(reverse, R) :- reverse([1, 2, 3], R).
solve(sort, A/B) :- sort([c, 1, a, c, f(x), []], A), msort([c, 1, a, c], B).
solve(sort4, A/B) :- sort(2, @>=, [a-1, b-2, c-1], A), sort(2, @<, [a-1, b-2, c-1], B).
solve(keysort, K/V) :- keysort([b-1, a-2, b-0], S), pairs_keys_values(S, K, V).
solve(sets, [A, B, C, D, E]) :-
    subtract([1, 2, 3, 2], [2], A), intersection([1, 2], [2, 3], B), union([1, 2], [2, 3], C),
    list_to_set([b, a, b], D), delete([a-1, b-2, a-3], a-_, E).
solve(fold, [S, L, H, M, N]) :-
    sum_list([1, 2.5], S), min_list([3, 1], L), max_list([3, 1], H), max_member(M, [a, 1]), length([a, b], N).
solve(flatten, F) :- flatten([a, [b, [c, []]], d], F).
solve(numlist, L) :- numlist(1, 3, L) ; numlist(1, 0, L).
solve(order, L) :- findall(X, nth0(_, [c, a, b], X), L) ; findall(P, permutation([2, 1, 3], P), L).
solve(order, L) :- findall(X-R, select(X, [c, a], R), L) ; findall(B, append(_, B, [z, y]), L).
solve(terms, [N, A, L, T, X]) :- functor(f(a, b), N, A), g(1) =.. L, T =.. [h, 2], arg(2, f(a, b), X).
solve(atoms, [L, C, D, J]) :- atom_length(abc, L), atom_chars(ab, C), atom_codes(D, [0'h, 0'i]), atom_concat(a, b, J).
solve(sub_atom, [B, L, A, S]) :- sub_atom(abc, B, L, A, S) ; S = an, sub_atom(banana, B, L, A, S).
solve(sub_atom, [S, T, U, V]) :-
    sub_atom(hello, 1, 3, _, S), sub_atom(hello, _, 2, 0, T), sub_atom(hello, 1, _, 1, U), sub_atom(hello, 3, _, _, V).
solve(sub_atom, S) :- sub_atom(abc, 2, 2, _, S) ; sub_atom(abc, 1, 1, 1, S) ; sub_atom(abc, 1, 1, 0, S).
solve(atom_number, N) :- member(A, ['12', '-0.5', '007', '+3', '1.50', abc, '']), atom_number(A, N).
solve(atom_number, N) :- sub_atom(room42, 4, _, 0, Digits), atom_number(Digits, M), N is M + 1.
solve(aggregate, K-N) :- aggregate(count, V^member(K-V, [a-1, b-2, a-3]), N) ; aggregate(count, member(K, []), N).
solve(aggregate, K-S) :- aggregate(sum(V), member(K-V, [a-1, b-2, a-3]), S).
solve(integers, [A, B, C]) :- succ(A, 4), succ(4, B), plus(2, C, 7), between(1, inf, 9).
solve(arithmetic, V) :-
    member(E, [2 ^ 10, -7 rem 2, -7 div 2, -7 // 2, -7 mod 2, 1 << 4, 6 /\ 3, 6 xor 3, round(2.5), round(-2.5),
               floor(-0.5), ceiling(0.5), truncate(1.7), sign(-3), gcd(12, 18), 7 / 2, pi, - (1 + 2)]),
    V is E.
solve(apply, [A, B, C, S]) :-
    maplist(add(1), [1, 2], A), include(small, [1, 9], B), exclude(small, [1, 9], C), foldl(add, [1, 2], 0, S),
    maplist(small, A), call(add(1), 1, 2).

add(A, B, C) :- C is A + B.
small(X) :- X < 5.
