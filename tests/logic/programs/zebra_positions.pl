% Each attribute is a permutation of the positions; a second version uses nth1/3 and nextto/3.
%? by_permutation(Zebra)
%? by_index(Owner)
beside(A, B) :- abs(A - B) =:= 1.
positions(L) :- permutation([1,2,3,4,5], L).

by_permutation(Zebra) :-
    positions([English, Spanish, Ukrainian, Norwegian, Japanese]), Norwegian = 1,
    positions([Red, Green, Ivory, Yellow, Blue]), English == Red, Green is Ivory + 1, beside(Norwegian, Blue),
    permutation([Coffee, Tea, 3, Juice, _], [1,2,3,4,5]), Coffee = Green, Tea = Ukrainian,
    positions([Gold, Yellow, Chesterfield, Juice, Japanese]),
    positions([Spanish, Gold, Fox, Horse, Zebra]), beside(Chesterfield, Fox), beside(Yellow, Horse).

adjacent(A, B, L) :- nextto(A, B, L) ; nextto(B, A, L).

by_index(Owner) :-
    length(S, 5),
    nth1(1, S, [_,norwegian,_,_,_]), nth1(3, S, [_,_,_,milk,_]),
    member([red,brit,_,_,_], S), member([_,swede,dog,_,_], S), member([_,dane,_,tea,_], S),
    nextto([green,_,_,coffee,_], [white,_,_,_,_], S),
    member([_,_,bird,_,pall_mall], S), member([yellow,_,_,_,dunhill], S),
    adjacent([_,_,_,_,blend], [_,_,cat,_,_], S), adjacent([_,_,horse,_,_], [_,_,_,_,dunhill], S),
    member([_,_,_,beer,blue_master], S), member([_,german,_,_,prince], S),
    adjacent([_,norwegian,_,_,_], [blue,_,_,_,_], S), adjacent([_,_,_,_,blend], [_,_,_,water,_], S),
    member([_,Owner,fish,_,_], S).
