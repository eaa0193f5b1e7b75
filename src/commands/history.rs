use holdfast_core::journal::history::{Ending, PastGrant, Story};
use holdfast_core::{Error, KeyName, syntax};

use super::arguments::COUNT;
use super::call::Call;
use super::command::Command;
use crate::binding::{Arg, Keys, LateReply, Reply, Spec, client};
use crate::clock::wall_clock;
use crate::{node, settings};

const FROM: Arg = Arg::integer(c"from-ms").after(c"FROM").optional();
const TO: Arg = Arg::integer(c"to-ms").after(c"TO").optional();
const BEFORE: Arg = Arg::integer(c"token").after(c"BEFORE").optional();

pub struct History;

impl Command for History {
    const SPEC: Spec = Spec {
        name: c"lock.history",
        summary: c"Lists a lock's past and present grants, and how each ended.",
        since: c"0.3.0",
        complexity: c"O(N) in the grants listed. Another thread reads the history's files.",
        arity: -2,
        flags: c"readonly blocking",
        acl: "lock read slow blocking",
        keys: Keys::ReadsFirst,
        args: &[Arg::KEY, FROM, TO, BEFORE, COUNT],
    };

    fn run(call: &mut Call<'_, '_>) -> Result<(), Error> {
        let (key, request) = syntax::History::parse(call.words())?;
        if settings::history_bytes() == 0 {
            return Err(Error::NoHistory);
        }
        if !call.may_block() {
            return Err(Error::HistoryCannotBlock);
        }
        call.decide(|turn| turn.bring_journal_up_to_date())?;
        let (key, now) = (KeyName::from(call.key(key)), wall_clock(call.context()));
        let reply = LateReply::of(call.args());
        node::history::ask(move |reader| {
            let question = (key.as_ref(), request);
            reply.send(
                |is_wanted| reader?.search(question, now.millis(), is_wanted),
                write,
            );
        });
        Ok(())
    }
}

/// A slot that moves leaves its history behind. This names no key to the server, so it is not redirected.
pub struct ShardHistory;

impl Command for ShardHistory {
    const SPEC: Spec = Spec {
        name: c"lock.shardhistory",
        summary: c"Lists a lock's grants on this shard, even if another shard has its key now.",
        keys: Keys::None,
        args: &[Arg::string(c"name"), FROM, TO, BEFORE, COUNT],
        ..History::SPEC
    };

    fn run(call: &mut Call<'_, '_>) -> Result<(), Error> {
        let with_key = [History::SPEC.name.to_bytes(), call.args().get(1).bytes()];
        if call.may_block() && !client::may_send(call.context(), &with_key) {
            return Err(Error::MayNotReadHistory);
        }
        History::run(call)
    }
}

fn write(reply: Reply<'_>, story: Result<Story, Error>) {
    let story = match story {
        Ok(story) => story,
        Err(error) => return reply.error(error),
    };
    reply.map(3);
    reply.field("since-ms").integer(story.since.0);
    reply.field("more").integer(story.has_more.into());
    reply.field("grants").array(story.grants.len());
    story.grants.iter().for_each(|it| write_grant(reply, it));
}

fn write_grant(reply: Reply<'_>, grant: &PastGrant) {
    reply.map(8);
    reply.field("owner").bytes(&grant.owner);
    reply.field("token").integer(grant.token.0);
    reply.field("limit").integer(grant.limit.into());
    reply.field("start-ms").integer(grant.start.0);
    reply.field("end-ms").integer(grant.end.0);
    let ending = grant.ending.as_ref().map_or("held", Ending::name);
    reply.field("ending").bytes(ending.as_bytes());
    match &grant.ending {
        Some(Ending::Broken(by)) => reply.field("by").bytes(by.as_bytes()),
        _ => reply.field("by").nil(),
    }
    match grant.ending {
        Some(Ending::KeptUntil(until)) => reply.field("kept-until-ms").integer(until.0),
        _ => reply.field("kept-until-ms").nil(),
    }
}
