rule not_twice when history.session.last()?.choice == option.id { veto(); }
output seen = history.session.len();
output time = now;
reward n { outcome.n }
alert bad when outcome.n < 0 { rollback(); }
