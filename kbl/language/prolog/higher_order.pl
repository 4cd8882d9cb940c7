% Templates. The reader specialises one for each closure that a source passes as its first argument.
maplist(_G, []).
maplist(G, [A|As]) :- call(G, A), maplist(G, As).
maplist(_G, [], []).
maplist(G, [A|As], [B|Bs]) :- call(G, A, B), maplist(G, As, Bs).
maplist(_G, [], [], []).
maplist(G, [A|As], [B|Bs], [C|Cs]) :- call(G, A, B, C), maplist(G, As, Bs, Cs).
maplist(_G, [], [], [], []).
maplist(G, [A|As], [B|Bs], [C|Cs], [D|Ds]) :- call(G, A, B, C, D), maplist(G, As, Bs, Cs, Ds).
foldl(_G, [], V, V).
foldl(G, [A|As], V0, V) :- call(G, A, V0, V1), foldl(G, As, V1, V).
include(_G, [], []).
include(G, [A|As], Kept) :- ( call(G, A) -> Kept = [A|Rest] ; Kept = Rest ), include(G, As, Rest).
exclude(_G, [], []).
exclude(G, [A|As], Kept) :- ( call(G, A) -> Kept = Rest ; Kept = [A|Rest] ), exclude(G, As, Rest).
partition(_G, [], [], []).
partition(G, [A|As], In, Out) :-
    ( call(G, A) -> In = [A|Is], Out = Os ; In = Is, Out = [A|Os] ), partition(G, As, Is, Os).
