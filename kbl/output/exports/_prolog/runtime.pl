% What follows is the same in every export.

% kbl_decision(?Result, ?Example, ?Class, ?Rule, ?Confidence): the first rule that holds decides.
kbl_decision(Result, Example, Class, Rule, Confidence) :-
    kbl_result(Result),
    kbl_example(Example),
    kbl_check_cells(Result, Example),
    once(kbl_rule(Result, Example, Rule0, Class0, Confidence0)),
    Class-Rule-Confidence = Class0-Rule0-Confidence0.

% A cell that is not spelt as a value of its attribute is an error, since the rules would take it for another value.
kbl_check_cells(Result, Example) :-
    (   kbl_invalid_cell(Result, Example, Attribute, Value)
    ->  throw(error(domain_error(Attribute, Value), context(_, Example)))
    ;   true
    ).

kbl_is_in_range(Value, Kind, Low, High) :-
    atomic(Value),
    kbl_parse(Value, Number, ValueKind),
    ( Kind == integer -> ValueKind == number, Number =:= truncate(Number) ; ValueKind == Kind ),
    Number >= Low, Number =< High.

% Value is not among Values, but is one of them in another case, with padding, or with fewer leading zeros than Digits.
kbl_is_respelling(Value, Values, Digits) :-
    \+ memberchk(Value, Values),
    kbl_normal_form(Value, Digits, Form),
    lists:member(Known, Values),
    kbl_normal_form(Known, Digits, Form).

kbl_normal_form(Value, Digits, Form) :-
    ( float(Value), Value =:= truncate(Value) -> Plain is truncate(Value) ; Plain = Value ),
    format(string(Text), '~w', [Plain]),
    system:split_string(Text, "", " \t\r\n", [Trimmed]),
    system:downcase_atom(Trimmed, Lower),
    format(atom(Form), '~`0t~w~*|', [Lower, Digits]).

kbl_is_among(Value, Values) :- lists:member(Known, Values), kbl_holds(Value =:= Known), !.

% kbl_action(?Result, ?Example, ?Action): the action with the highest expected payoff.
kbl_action(Result, Example, Action) :-
    kbl_decision(Result, Example, Class, Rule, _),
    kbl_best_action(Result, Rule, Class, Action).

% kbl_schedule(+Examples, +Steps) runs goals whose order depends on the variables that a call binds. A step is
% goal(Conditions, Goal) or builtin(Conditions, Goal), and is ready if one of its conditions holds. If none is ready,
% an unbound member of Examples is enumerated, or else a goal is tried, since it may succeed all the same.
kbl_schedule(_, []) :- !.
kbl_schedule(Examples, Steps) :-
    (   lists:select(Step, Steps, Rest), kbl_is_ready(Step)
    ->  arg(2, Step, Goal)
    ;   lists:member(Example, Examples), var(Example)
    ->  Goal = kbl_example(Example), Rest = Steps
    ;   lists:select(goal(_, Goal), Steps, Rest)
    ->  true
    ;   Steps = [builtin(_, Goal)|Rest]
    ),
    call(Goal),
    kbl_schedule(Examples, Rest).

kbl_is_ready(Step) :- arg(1, Step, Conditions), lists:member(Condition, Conditions), call(system:Condition).

% Enumerates the examples if Example is unbound, since a negated goal cannot bind it.
kbl_case(Example) :- ( var(Example) -> kbl_example(Example) ; true ).

% Each solution gives one item. Items are sorted, but keep the order of a list that the goal enumerates.
kbl_aggregate(Name, Indices, Item, Goal, Result) :-
    findall(Indices-Item, Goal, Solutions),
    system:msort(Solutions, Sorted),
    pairs:pairs_values(Sorted, Items),
    kbl_reduce(Name, Items, Reduced),
    Result = Reduced.

% For a query: solves Goal once for each derivation, although its predicates are tabled to remove duplicate answers.
kbl_derive((A, B)) :- !, kbl_derive(A), kbl_derive(B).
kbl_derive((If -> A ; B)) :- !, ( If -> kbl_derive(A) ; kbl_derive(B) ).
kbl_derive((A ; B)) :- !, ( kbl_derive(A) ; kbl_derive(B) ).
kbl_derive(Goal) :- functor(Goal, Name, Arity), kbl_counted(Name/Arity), !, clause(Goal, Body), kbl_derive(Body).
kbl_derive(Goal) :- call(Goal).

kbl_reduce(bag, Items, Items) :- !.
kbl_reduce(set, Items, Set) :- !, sort(Items, Set).
kbl_reduce(count, Items, Count) :- !, length(Items, Count).
kbl_reduce(Name, Items, Result) :-
    findall(Value, (lists:member(Item, Items), kbl_holds(Value is Item)), Values),
    kbl_reduce_values(Name, Values, Result).

kbl_reduce_values(min, Values, Minimum) :- kbl_min_list(Values, Minimum).
kbl_reduce_values(max, Values, Maximum) :- kbl_max_list(Values, Maximum).
kbl_reduce_values(mean, Values, Mean) :-
    kbl_reduce_values(sum, Values, Sum), length(Values, Count), kbl_holds(Mean is Sum / Count).
kbl_reduce_values(sum, Values, Sum) :-  % rational numbers give the correctly rounded sum
    (   lists:member(Float, Values), float(Float)
    ->  findall(Exact, (lists:member(Value, Values), Exact is rational(Value)), Exacts),
        lists:sum_list(Exacts, Total), Rounded is float(Total), kbl_holds(Sum is Rounded)
    ;   kbl_sum_list(Values, Sum)
    ).

kbl_formula(_, _, _) :- fail.  % a tabled predicate needs a clause

kbl_member(Item, Items, Index) :- lists:nth0(Index, Items, Item).

% Index counts the solutions that Goal has with only its inputs bound. InputSets has the argument numbers of each mode.
kbl_indexed(Goal, InputSets, Index) :-
    lists:member(Inputs, InputSets),
    forall(lists:member(N, Inputs), (arg(N, Goal, Input), ( ground(Input) -> true ; system:is_list(Input) ))), !,
    functor(Goal, Name, Arity), functor(General, Name, Arity),
    apply:maplist(user:kbl_share_argument(Goal, General), Inputs),
    solution_sequences:call_nth(lists:General, Index),
    Goal = General.

kbl_share_argument(Left, Right, N) :- arg(N, Left, Argument), arg(N, Right, Argument).

% One solution for each value of Witness. The other variables of Goal stay unbound.
kbl_distinct(Witness, Goal) :-
    findall(Witness, solution_sequences:distinct(Witness, user:Goal), Values),
    lists:member(Witness, Values).

% Solves Goal in the order of the clauses. Only a call that repeats one of its ancestors is answered from its table.
kbl_depth_first(Goal) :- kbl_depth_first(Goal, []).

kbl_depth_first((A, B), Path) :- !, kbl_depth_first(A, Path), kbl_depth_first(B, Path).
kbl_depth_first((If -> A ; B), Path) :- !, ( If -> kbl_depth_first(A, Path) ; kbl_depth_first(B, Path) ).
kbl_depth_first((A ; B), Path) :- !, ( kbl_depth_first(A, Path) ; kbl_depth_first(B, Path) ).
kbl_depth_first(Goal, Path) :-
    predicate_property(Goal, tabled), \+ (lists:member(Ancestor, Path), Ancestor =@= Goal), !,
    copy_term(Goal, Call),
    \+ \+ Goal,
    clause(Goal, Body),
    kbl_depth_first(Body, [Call|Path]).
kbl_depth_first(Goal, _) :- call(Goal).

% Text that spells a number is that number.
kbl_atom_chars(Atom, Items) :-
    (   ground(Items)
    ->  system:atomic_list_concat(Items, Text), kbl_constant(Text, Atom)
    ;   atom_chars(Atom, Characters), apply:maplist(user:kbl_constant, Characters, Items)
    ).
kbl_atom_codes(Atom, Codes) :- ( ground(Codes) -> atom_codes(Text, Codes), kbl_constant(Text, Atom) ; atom_codes(Atom, Codes) ).
kbl_sub_atom(Atom, Before, Length, After, Part) :-
    (   ground(Part)
    ->  system:atom_concat(Part, '', Text), system:sub_atom(Atom, Before, Length, After, Text)
    ;   system:sub_atom(Atom, Before, Length, After, Text), kbl_constant(Text, Part)
    ).
kbl_atom_number(Atom, Number) :-
    (   var(Atom) -> number(Number), Atom = Number
    ;   number(Atom) -> Number = Atom
    ;   system:atom_number(Atom, Value), kbl_holds(Number is Value)
    ).
kbl_atom_concat(A, B, C) :-
    (   ground(A-B)
    ->  atom_concat(A, B, Text), kbl_constant(Text, C)
    ;   atom_concat(Left, Right, C), kbl_constant(Left, A), kbl_constant(Right, B)
    ).

kbl_atomic_list_concat(Items, Atom) :- kbl_atomic_list_concat(Items, '', Atom).
kbl_atomic_list_concat(Items, Separator, Atom) :-
    (   ground(Items)
    ->  system:atomic_list_concat(Items, Separator, Text), kbl_constant(Text, Atom)
    ;   system:atomic_list_concat(Parts, Separator, Atom), apply:maplist(user:kbl_constant, Parts, Items)
    ).

kbl_constant(Text, Constant) :-
    (   system:atom_number(Text, Number), atom_concat(Number, '', Text), kbl_holds(Number is Number)
    ->  Constant = Number
    ;   Constant = Text
    ).

% These fail on the unknown value `?`.
kbl_between(Low, High, Number) :-
    Low \== (?), High \== (?),
    ( var(Number) -> true ; integer(Number) ),
    system:between(Low, High, Number).
kbl_length(Items, Length) :- ( var(Length) -> true ; integer(Length), Length >= 0 ), length(Items, Length).

kbl_sum_list(Items, Sum) :- kbl_fold(+, [0|Items], Sum).
kbl_min_list([First|Items], Minimum) :- kbl_fold(min, [First, First|Items], Minimum).
kbl_max_list([First|Items], Maximum) :- kbl_fold(max, [First, First|Items], Maximum).

kbl_fold(_, [Last], Last).
kbl_fold(Name, [A, B|Rest], Result) :-
    Step =.. [Name, A, B],
    kbl_holds(C is Step),
    kbl_fold(Name, [C|Rest], Result).

% Arithmetic as kbl does it: an undefined result fails, a whole result is an integer, and a date, time, timestamp or
% duration is the atom of its text.
kbl_holds(Value is Expression) :- !,
    kbl_number(Expression, Number, Kind),
    kbl_format(Kind, Number, Formatted),
    Value = Formatted.
kbl_holds(Test) :-
    Test =.. [Sign, Left, Right],
    kbl_number(Left, A, LeftKind),
    kbl_number(Right, B, RightKind),
    ( LeftKind-RightKind == date-timestamp -> call(Sign, A * 86400, B)
    ; LeftKind-RightKind == timestamp-date -> call(Sign, A, B * 86400)
    ; call(Sign, A, B)
    ).

kbl_number(Number, Number, number) :- number(Number), !.
kbl_number(Name, Number, number) :- ( Name == pi ; Name == e ), !, Number is Name.
kbl_number(Atom, Number, Kind) :- atom(Atom), !,
    Atom \== (?),
    ( kbl_parse(Atom, Number, Kind) -> true ; throw(error(type_error(evaluable, Atom), _)) ).
kbl_number(Expression, Number, number) :-
    Expression =.. [Part, Operand], memberchk(Part, [year, month, weekday]), !,
    kbl_number(Operand, Magnitude, Kind),
    ( Kind == timestamp -> Days is floor(Magnitude / 86400) ; Days is floor(Magnitude) ),
    Days >= -719162, Days =< 2932896,
    Stamp is Days * 86400,
    system:stamp_date_time(Stamp, date(Year, Month, _, _, _, _, _, _, _), 'UTC'),
    Weekday is (Days + 3) mod 7 + 1,
    memberchk(Part-Number, [year-Year, month-Month, weekday-Weekday]).
kbl_number(Expression, Number, Kind) :-
    Expression =.. [Name|Operands],
    kbl_numbers(Operands, Numbers, Kinds),
    kbl_result_kind(Name, Kinds, Kind),
    apply:maplist(user:kbl_scale(Kind), Kinds, Numbers, Scaled),
    catch(kbl_apply(Name, Scaled, Number), error(evaluation_error(_), _), fail).

% A date is a number of days, and counts as its midnight in a result that is a number of seconds.
kbl_scale(ResultKind, Kind, Number, Scaled) :-
    ( Kind == date, memberchk(ResultKind, [timestamp, duration]) -> Scaled is Number * 86400 ; Scaled = Number ).

kbl_result_kind(-, [date, date], number) :- !.
kbl_result_kind(/, [duration, duration], number) :- !.
kbl_result_kind(-, [Same, Same], duration) :- Same \== number, !.
kbl_result_kind(-, Kinds, duration) :- system:msort(Kinds, [date, timestamp]), !.
kbl_result_kind(_, Kinds, timestamp) :- system:msort(Kinds, [date, Other]), memberchk(Other, [duration, time]), !.
kbl_result_kind(_, Kinds, Kind) :-
    lists:member(Kind, [number, date, timestamp, time, duration]),
    ( Kind == number -> sort(Kinds, [number]) ; memberchk(Kind, Kinds) ), !.

kbl_numbers([], [], []).
kbl_numbers([A|As], [N|Ns], [D|Ds]) :- kbl_number(A, N, D), kbl_numbers(As, Ns, Ds).

kbl_apply(^, Numbers, Power) :- !, kbl_apply(**, Numbers, Power).
kbl_apply(min, Numbers, Minimum) :- !, lists:min_list(Numbers, Minimum).
kbl_apply(max, Numbers, Maximum) :- !, lists:max_list(Numbers, Maximum).
kbl_apply(//, [A, B], Number) :- ( float(A) ; float(B) ), !, Number is truncate(A / B).
kbl_apply(mod, [A, B], Number) :- ( float(A) ; float(B) ), !, Number is A - B * floor(A / B).
kbl_apply(Name, Numbers, Number) :- Operation =.. [Name|Numbers], Number is Operation.
