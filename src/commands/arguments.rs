//! The arguments that several commands have, as COMMAND DOCS describes them.

use crate::binding::Arg;

pub const OWNER: Arg = Arg::string(c"owner");
pub const LEASE: Arg = Arg::integer(c"lease-ms");
pub const HOLDS: Arg = Arg::integer(c"holds").after(c"HOLDS").optional();
pub const TOKEN: Arg = Arg::integer(c"token").after(c"TOKEN").optional();
pub const COUNT: Arg = Arg::integer(c"count").after(c"COUNT").optional();
pub const SHARED: Arg = Arg::switch(c"shared", c"SHARED");
pub const EPHEMERAL: Arg = Arg::integer(c"linger-ms").after(c"EPHEMERAL").optional();
pub const CLAMP: Arg = Arg::switch(c"clamp", c"CLAMP").optional();
pub const ORFAIL: Arg = Arg::switch(c"orfail", c"ORFAIL").optional();
pub const WAIT: Arg = Arg::block(
    c"wait",
    &[
        Arg::integer(c"wait-ms").after(c"WAIT"),
        Arg::integer(c"keep-ms").after(c"KEEP").optional(),
        Arg::switch(c"detect", c"DETECT").optional(),
    ],
)
.optional();
