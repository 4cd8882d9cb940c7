% The clues in the puzzle's order, with length/2 and append/3.
%? houses(Hs)
next(A, B, Ls) :- append(_, [A,B|_], Ls).
next(A, B, Ls) :- append(_, [B,A|_], Ls).

houses(Hs) :-
    length(Hs, 5),
    member(h(english,_,_,_,red), Hs),
    member(h(spanish,dog,_,_,_), Hs),
    member(h(_,_,_,coffee,green), Hs),
    member(h(ukrainian,_,_,tea,_), Hs),
    next(h(_,_,_,_,green), h(_,_,_,_,white), Hs),
    member(h(_,snake,winston,_,_), Hs),
    member(h(_,_,kool,_,yellow), Hs),
    Hs = [_,_,h(_,_,_,milk,_),_,_],
    Hs = [h(norwegian,_,_,_,_)|_],
    next(h(_,fox,_,_,_), h(_,_,chesterfield,_,_), Hs),
    next(h(_,_,kool,_,_), h(_,horse,_,_,_), Hs),
    member(h(_,_,lucky,juice,_), Hs),
    member(h(japanese,_,kent,_,_), Hs),
    next(h(norwegian,_,_,_,_), h(_,_,_,_,blue), Hs),
    member(h(_,_,_,water,_), Hs),
    member(h(_,zebra,_,_,_), Hs).
