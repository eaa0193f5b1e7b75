//! The parts of a URL, as docs/using.md#urls gives them. No error quotes the URL.
//!
//! The `redis` crate's parser skips what it does not know, such as `?db=2`, which other libraries
//! obey. Two programs would then take different locks from one URL.

use percent_encoding::percent_decode_str;
use redis::ConnectionAddr;

/// Parameters that tune another library, or change nothing for locks.
const HARMLESS: &str = "timeout clientname client_name socket_timeout socket_connect_timeout \
    socket_keepalive retry_on_timeout health_check_interval max_connections decode_responses";
const ESCAPE: &str = "percent-encode any / ? # or & in the password";

type Parsed<T = ()> = Result<T, String>;

#[derive(Default)]
pub struct Url {
    pub addresses: Vec<ConnectionAddr>,
    pub names_sentinels: bool,
    pub user: Option<String>,
    pub password: Option<String>,
    pub database: Option<u32>,
    pub service: Option<String>,
    pub sentinel_user: Option<String>,
    pub sentinel_password: Option<String>,
}

impl Url {
    pub fn parse(text: &str, service: Option<&str>) -> Parsed<Self> {
        let mut url = Self::default();
        // Celery joins whole URLs with semicolons, which a password may have too.
        let mut end = text.len();
        for (at, _) in text.rmatch_indices(';') {
            let rest = text[at + 1..end].trim();
            if rest.to_ascii_lowercase().starts_with("sentinel://") {
                url.read(rest)?;
                end = at;
            }
        }
        let had_sentinels = url.names_sentinels;
        url.read(text[..end].trim())?;
        if had_sentinels && !url.names_sentinels {
            return Err("only Sentinels can be joined by semicolons".to_owned());
        }
        set(&mut url.service, service.map(str::to_owned), "names")?;
        Ok(url)
    }

    fn read(&mut self, text: &str) -> Parsed {
        let (scheme, rest) = text.split_once("://").unwrap_or_default();
        let (is_unix, uses_tls);
        (is_unix, uses_tls, self.names_sentinels) = match &*scheme.to_ascii_lowercase() {
            "redis" | "valkey" => (false, false, false),
            "rediss" | "valkeys" => (false, true, false),
            "redis-sentinel" | "sentinel" => (false, false, true),
            "rediss-sentinel" => (false, true, true),
            "unix" | "redis+unix" | "valkey+unix" | "redis+socket" | "redis-socket" => {
                (true, false, false)
            }
            _ => {
                return Err(
                    "it must start with redis://, rediss://, redis-sentinel:// or unix://"
                        .to_owned(),
                );
            }
        };
        let (authority, rest) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        // Such an @ may end a password, whose parts would then be taken for the address.
        if rest.contains('@') && !(is_unix && authority.is_empty()) {
            return Err(format!("it has an @ after the host; {ESCAPE}"));
        }
        let (rest, fragment) = rest.split_once('#').unwrap_or((rest, ""));
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        if !fragment.is_empty() && (!self.names_sentinels || fragment.contains(['#', '&', '='])) {
            return Err(format!(
                "it has a # that names no Sentinel's primary; {ESCAPE}"
            ));
        }
        set(&mut self.service, decode(fragment)?, "names")?;

        let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = login.split_once(':').unwrap_or(("", login));
        set(&mut self.user, decode(user)?, "users")?;
        set(&mut self.password, decode(password)?, "passwords")?;
        if is_unix {
            let path = decode(path)?.filter(|_| hosts.is_empty());
            let path = path.ok_or("a socket's whole path must follow unix://")?;
            self.addresses.push(ConnectionAddr::Unix(path.into()));
        } else {
            self.set_database(path.trim_matches('/'))?;
            if hosts.contains(',') && hosts.split(',').any(str::is_empty) {
                return Err("a host in its list is empty".to_owned());
            }
            let is_separator = |it| it == ',' && self.names_sentinels;
            let addresses = hosts
                .split(is_separator)
                .map(|it| self.address(it, uses_tls));
            let addresses = addresses.collect::<Parsed<Vec<_>>>()?;
            self.addresses.splice(..0, addresses);
        }
        let mut parameters = query.split('&').filter(|it| !it.is_empty());
        parameters.try_for_each(|it| self.read_parameter(it))
    }

    fn address(&self, text: &str, uses_tls: bool) -> Parsed<ConnectionAddr> {
        let split = text.rsplit_once(':').filter(|_| !text.ends_with(']'));
        let (host, port) = split.unwrap_or((text, ""));
        let is_name = |it: char| it.is_ascii_alphanumeric() || "._-".contains(it);
        let host = match host.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
            Some(ip) if ip.parse::<std::net::Ipv6Addr>().is_ok() => ip,
            _ if host.is_empty() => "localhost",
            _ if host.chars().all(is_name) => host,
            _ => return Err("the host is not one name or address".to_owned()),
        }
        .to_owned();
        let port = match port {
            "" if self.names_sentinels => 26379,
            "" => 6379,
            _ => (port.parse().ok().filter(|&it| it != 0))
                .ok_or("the port must be from 1 to 65535")?,
        };
        Ok(match uses_tls {
            true => ConnectionAddr::TcpTls {
                host,
                port,
                insecure: false,
                tls_params: None,
            },
            false => ConnectionAddr::Tcp(host, port),
        })
    }

    fn read_parameter(&mut self, text: &str) -> Parsed {
        let (name, value) = text.split_once('=').unwrap_or((text, ""));
        let (name, of_sentinels) = (name.to_ascii_lowercase(), self.names_sentinels);
        let (field, what) = match (&*name, &*value.to_ascii_lowercase()) {
            ("db" | "database" | "virtual_host", _) => return self.set_database(value),
            ("username" | "user", _) => (&mut self.user, "users"),
            ("password" | "pass", _) => (&mut self.password, "passwords"),
            ("master_name" | "sentinelmasterid", _) if of_sentinels => (&mut self.service, "names"),
            ("sentinel_username", _) if of_sentinels => (&mut self.sentinel_user, "users"),
            ("sentinel_password", _) if of_sentinels => (&mut self.sentinel_password, "passwords"),
            ("protocol", "2" | "3" | "resp2" | "resp3")
            | ("ssl_cert_reqs", "required" | "cert_required")
            | ("ssl_check_hostname", "true")
            | ("verifypeer", "full" | "true") => return Ok(()),
            ("protocol", _) => return Err("the protocol must be 2 or 3".to_owned()),
            _ if HARMLESS.split(' ').any(|it| it == name) => return Ok(()),
            _ => {
                return Err(format!(
                    "it has a parameter that is not supported; remove it, or {ESCAPE}"
                ));
            }
        };
        set(field, decode(value)?, what)
    }

    fn set_database(&mut self, text: &str) -> Parsed {
        let number = (!text.is_empty()).then(|| text.parse()).transpose();
        let number = number.map_err(|_| "the database must be a number")?;
        set(&mut self.database, number, "databases")
    }
}

fn set<T: PartialEq>(field: &mut Option<T>, value: Option<T>, what: &str) -> Parsed {
    match (&field, value) {
        (Some(old), Some(new)) if *old != new => return Err(format!("it gives two {what}")),
        (_, Some(new)) => *field = Some(new),
        (_, None) => {}
    }
    Ok(())
}

/// `None` for an empty text.
fn decode(text: &str) -> Parsed<Option<String>> {
    let decoded = percent_decode_str(text).decode_utf8();
    let decoded = decoded.map_err(|_| "what is percent-encoded must be UTF-8")?;
    Ok((!decoded.is_empty()).then(|| decoded.into_owned()))
}
