#!/usr/bin/env swipl
:- encoding(utf8).
:- module(syntax, [data/1, derivative/3, parse/1, likes/2, op(700, xfx, likes)]).
:- op(200, xfy, and), op(100, fy, very), op(100, xf, percent).
%? data(X)
%? derivative(x * x + 3, x, D)
%? parse(Tree)
%? likes(A, B)

data('New York'). data('it''s'). data('a\nb\x41\\\'). data('Hello, world'). data('%not a comment'). data(é).
data(0'a). data(0''').  data(0'\n). data(0x1F). data(0b11). data(2'101). data(1_000). data(007). data(1.5e-3). data(-3).
data(a-b-c). data(a-(b-c)). data(1 - -1). data(- a). data(-(-(a))). data(2**3). data(a^b^c). data((a^b)^c). data(a:b:c).
data([a, 'B'|c]). data([]). data({a, b}). data('{}'). data(`ab`). data(f(+, -, mod)). data([-]). data(a=(\+b)).
data((a:-b,c)). data((a->b;c)). data((a->b)). data(((a;b)->c)). data(f((a,b))). data(a=<b). data('X'(1)). data(not).
data(very very big and 5 percent). data(a /* inline */ * (b + c)). data(1 rem 2). data(-a^2). data(2^(-1)). data((-1)^2).
data(a=..b). data('#'). data(table). data(is). data((a=b)=c).

ann likes bob.

derivative(X, X, 1).
derivative(C, X, 0) :- atomic(C), C \== X.
derivative(U+V, X, A+B) :- derivative(U, X, A), derivative(V, X, B).
derivative(U*V, X, A*V+U*B) :- derivative(U, X, A), derivative(V, X, B).

sentence(s(N, V)) --> noun(N), verb(V), ( [now] ; [] ).
noun(N) --> [the, N], { member(N, [cat, dog]) }.
verb(sleeps) --> [sleeps], \+ [never].
parse(Tree) :- phrase(sentence(Tree), [the, dog, sleeps, now]).
