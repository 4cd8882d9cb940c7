% kbl_parse(+Constant, -Number, -Kind): a date counts days since 1970, and the other temporal kinds count seconds.
kbl_parse(Number, Number, number) :- number(Number), !.
kbl_parse(Atom, Number, Kind) :-
    atom_codes(Atom, Codes),
    phrase(kbl_literal(Kind, Exact), Codes), !,
    ( integer(Exact) -> Number = Exact ; Number is float(Exact) ).

kbl_literal(number, Number) -->
    kbl_sign(Sign), kbl_decimal(Mantissa), kbl_exponent(Exponent),
    { Exponent >= 0 -> Number is Sign * Mantissa * 10 ^ Exponent ; Number is Sign * Mantissa rdiv 10 ^ (-Exponent) }.
kbl_literal(date, Days) --> kbl_date(Days).
kbl_literal(time, Seconds) --> kbl_clock(Seconds).
kbl_literal(timestamp, Seconds) --> kbl_date(Days), "T", kbl_clock(Clock), { Seconds is Days * 86400 + Clock }.
kbl_literal(duration, Seconds) --> kbl_sign(Sign), kbl_amounts(Total), { Seconds is Sign * Total }.

kbl_date(Days) -->
    kbl_integer(Year, 4), "-", kbl_integer(Month, 2), "-", kbl_integer(Day, 2),
    { system:date_time_stamp(date(Year, Month, Day, 0, 0, 0, 0, -, -), Stamp),
      system:stamp_date_time(Stamp, date(Year, Month, Day, _, _, _, _, _, _), 'UTC'),
      Days is round(Stamp / 86400) }.

kbl_clock(Total) -->
    kbl_integer(Hours, _), ":", kbl_integer(Minutes, 2), ( ":" -> kbl_decimal(Seconds) ; { Seconds = 0 } ),
    { Hours < 24, Minutes < 60, Seconds < 60, Total is Hours * 3600 + Minutes * 60 + Seconds }.

kbl_amounts(Total) -->
    kbl_decimal(Amount), [Letter], { char_code(Unit, Letter), kbl_unit(Unit, Seconds) },
    ( kbl_amounts(Rest) -> [] ; { Rest = 0 } ),
    { Total is Amount * Seconds + Rest }.

kbl_unit(d, 86400).
kbl_unit(h, 3600).
kbl_unit(m, 60).
kbl_unit(s, 1).

kbl_sign(Sign) --> ( "-" -> { Sign = -1 } ; "+" -> { Sign = 1 } ; { Sign = 1 } ).

kbl_exponent(Exponent) -->
    (   ( "e" ; "E" )
    ->  kbl_sign(Sign), kbl_integer(Size, Length), { Length =< 3, Exponent is Sign * Size }
    ;   { Exponent = 0 }
    ).

kbl_decimal(Number) -->
    kbl_integer(Whole, _),
    ( "." -> kbl_integer(Fraction, Length), { Number is Whole + Fraction rdiv 10 ^ Length } ; { Number = Whole } ).

kbl_integer(Number, Length) -->
    kbl_digits(Digits), { Digits \== [], number_codes(Number, Digits), length(Digits, Length) }.

kbl_digits(Digits) -->
    ( [Digit], { Digit >= 0'0, Digit =< 0'9 } -> kbl_digits(Rest), { Digits = [Digit|Rest] } ; { Digits = [] } ).

% kbl_format(+Kind, +Number, -Constant) fails for a date or timestamp outside the years 1 to 9999.
kbl_format(number, Number, Constant) :-
    ( abs(Number) =< 2 ** 53, Number =:= truncate(Number) -> Constant is truncate(Number) ; Constant = Number ).
kbl_format(date, Days, Atom) :-
    Days >= -719162, Days =< 2932896,
    Stamp is floor(Days) * 86400,
    system:stamp_date_time(Stamp, date(Year, Month, Day, _, _, _, _, _, _), 'UTC'),
    format(atom(Atom), '~`0t~d~4|-~`0t~d~7|-~`0t~d~10|', [Year, Month, Day]).
kbl_format(time, Seconds, Atom) :-
    kbl_split_seconds(Seconds, Whole, Fraction),
    kbl_format_clock(Whole, Fraction, Atom).
kbl_format(timestamp, Seconds, Atom) :-
    kbl_split_seconds(Seconds, Whole, Fraction),
    Days is Whole div 86400,
    kbl_format(date, Days, Date),
    kbl_format_clock(Whole mod 86400, Fraction, Clock),
    system:atomic_list_concat([Date, 'T', Clock], Atom).
kbl_format(duration, Seconds, Atom) :-
    kbl_split_seconds(abs(Seconds), Whole, Fraction),
    Days is Whole // 86400, Hours is Whole // 3600 mod 24, Minutes is Whole // 60 mod 60, Rest is Whole mod 60,
    atom_concat(Rest, Fraction, RestText),
    findall(Part, (
        lists:member(Amount-Unit, [Days-d, Hours-h, Minutes-m, RestText-s]),
        Amount \== 0, Amount \== '0',
        atom_concat(Amount, Unit, Part)
    ), Parts),
    ( Seconds < 0 -> Sign = (-) ; Sign = '' ),
    ( Parts == [] -> Atom = '0s' ; system:atomic_list_concat([Sign|Parts], Atom) ).

kbl_format_clock(Whole, Fraction, Atom) :-
    Hours is Whole // 3600, Minutes is Whole // 60 mod 60, Seconds is Whole mod 60,
    (   Seconds =:= 0, Fraction == ''
    ->  format(atom(Atom), '~`0t~d~2|:~`0t~d~5|', [Hours, Minutes])
    ;   format(atom(Atom), '~`0t~d~2|:~`0t~d~5|:~`0t~d~8|~w', [Hours, Minutes, Seconds, Fraction])
    ).

% Splits the shortest decimal that converts to Seconds into its floor, and an atom such as '.25' or ''.
kbl_split_seconds(Seconds, Whole, Fraction) :-
    system:between(0, inf, Length),
    Scale is 10 ^ Length,
    Ticks is round(rational(Seconds) * Scale),
    float(Ticks rdiv Scale) =:= float(Seconds), !,
    Whole is Ticks div Scale,
    Rest is Ticks mod Scale,
    Width is Length + 1,
    ( Rest =:= 0 -> Fraction = '' ; format(atom(Fraction), '.~`0t~d~*|', [Rest, Width]) ).
