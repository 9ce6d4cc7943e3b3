import { cleanDiagnosis, validInstant, type Failure } from '../policy/failure.ts';
import {
	RETRY_MINUTES,
	afterFailure,
	getDefaultSeverity,
	getShorterWindow,
	type Severity,
	type Standing,
} from '../policy/letter.ts';
import type { Origin } from '../policy/origin.ts';
import { paced } from '../policy/pace.ts';
import type { StoredItem } from '../policy/payload.ts';
import { lockKeys, type KeyRow } from './key-rows.ts';
import {
	closeLetters,
	lockOpenLetters,
	writeLetters,
	type Draft,
	type OpenLetter,
} from './letter-writes.ts';
import { givenSql, isSql } from './lookup.ts';
import { columns, type Session } from './session.ts';

/** News of one item's failure, from any path: Dead Letter Write, Release, Claim or recovery. */
export interface Report {
	failure: Failure;
	origin: Origin;
	/** The letter's subject, unless the claim or the replayed letter gives it one. */
	subject: string;
	claim?: { id: string; token: string };
	/** Without `isTrusted`, the letter must still have this lease, because any sender can write the field. */
	replay?: { id: number; token: string; isTrusted?: boolean };
	/** A key, or only a scope, that the letter is about without settling it. */
	about?: { id?: string; scope: string };
	/**
	 * Absent for the owner's own report. Others speak for an owner who has not: `silence` while the claim
	 * is pending, `lease` once its lease has ended, `execution` (an error workflow) also after those two.
	 */
	kind?: 'release' | 'silence' | 'lease' | 'execution';
	/**
	 * Absent where the item needs a letter. `if_open` writes one only for an unknown outcome, and updates
	 * one that is open. `none` is for an item that reached no effect, and `drop` also discards its letter.
	 */
	letterPolicy?: 'if_open' | 'none' | 'drop';
	/** Whether the execution can still do work for the item, so that the key must stay pending. */
	keepsClaim?: boolean;
	/** Whether the failure belongs to only some of several claims, so that a confirmed one is not among them. */
	isShared?: boolean;
	/** Whether nothing is known of what ran, so that only the claim's own safety window applies. */
	usesKeyWindow?: boolean;
	queue?: string;
	/** Used when neither `queue` nor a claim's scope names one. */
	fallbackQueue: string;
	severity?: Severity;
	businessId?: string;
	retryMinutes?: readonly number[];
	/** Asked for only when no stored copy exists. */
	item?: () => Promise<StoredItem | undefined>;
}

/** `letter` is absent where none was needed: the key was released, or is another owner's by now. */
export interface Filed {
	key?: Pick<KeyRow, 'state'>;
	superseded?: true;
	letter?: { id: number; queue: string; severity: Severity } & Pick<
		Standing,
		'class' | 'attempts' | 'nextTryAt'
	>;
}

/** Whether the report's claim still decides the key, or why not. */
function ownership(
	{ claim, kind, isShared }: Report,
	key: KeyRow | undefined,
): 'owner' | 'none' | 'superseded' {
	const unreported = kind === 'silence' || kind === 'lease';
	if (!claim || !key) return unreported || kind === 'execution' ? 'superseded' : 'none';
	if (key.token !== claim.token) return 'superseded';
	if (unreported)
		return key.state === 'pending' && (kind === 'silence' || key.leaseOver)
			? 'owner'
			: 'superseded';
	// A failure after Confirm belongs to later work, which gets a letter of its own.
	if (key.state === 'confirmed') return kind || isShared ? 'superseded' : 'none';
	// With its item gone and no open letter, a person has already dealt with this failure.
	return key.bytes || key.letterId !== null ? 'owner' : 'superseded';
}

function needsLetter({ letterPolicy, failure }: Report, key: KeyRow, letter?: OpenLetter): boolean {
	if (letterPolicy === undefined) return true;
	const inDoubt = key.inDoubt || key.state === 'uncertain';
	if (letterPolicy === 'if_open')
		return inDoubt || letter !== undefined || failure.class === 'unknown';
	return inDoubt && letter === undefined;
}

/** The database's time, and how far its clock is ahead of this process's. */
interface Clock {
	now: Date;
	offsetMs: number;
}

function toDatabaseTime(timestamp: string | undefined, { offsetMs }: Clock): Date | undefined {
	const valid = validInstant(timestamp);
	return valid === undefined ? undefined : new Date(Date.parse(valid) + offsetMs);
}

/** Until when the work behind this report, and any earlier doubt that only the key knows of, may be repeated. */
function getSafetyWindow(
	report: Report,
	clock: Clock,
	key?: KeyRow,
	letter?: OpenLetter,
): Date | null {
	const keyWindow = key?.safeUntil ?? null;
	if (report.usesKeyWindow || report.failure.class !== 'unknown')
		return letter?.class === 'unknown' && !report.usesKeyWindow ? letter.safeUntil : keyWindow;
	const window = toDatabaseTime(report.failure.safeUntil, clock) ?? null;
	return key?.inDoubt && letter?.class !== 'unknown' ? getShorterWindow(window, keyWindow) : window;
}

/** A letter belongs to the workflow of its Claim, where a replay starts. An editor run does not move one. */
function getLetterOrigin({ origin }: Report, key?: KeyRow, letter?: OpenLetter): Origin {
	const owner = key && !(key.manual && letter?.manual === false) ? key : letter;
	if (!owner) return origin;
	const { workflowId, workflowName, manual } = owner;
	return {
		...origin,
		workflowId: workflowId ?? undefined,
		workflowName: workflowName ?? undefined,
		manual,
	};
}

async function draftOf(
	report: Report,
	subject: string,
	reportId: string,
	clock: Clock,
	key?: KeyRow,
	letter?: OpenLetter,
): Promise<Draft> {
	const { failure } = report;
	const origin = getLetterOrigin(report, key, letter);
	const stored = letter !== undefined || Boolean(key?.bytes);
	const item = stored ? undefined : await report.item?.();
	const repeated = letter?.report === reportId;
	// An error workflow knows less about an item than the execution that has already reported it.
	const keepsLetter = repeated && report.kind === 'execution' && key?.state !== 'pending';
	const standing = keepsLetter
		? letter
		: afterFailure(letter, failure, {
				inDoubt: key?.inDoubt === true,
				safeUntil: getSafetyWindow(report, clock, key, letter),
				retryAt: toDatabaseTime(failure.retryAt, clock),
				repeated,
				replayed: letter?.status === 'in_progress',
				manual: letter?.manual ?? origin.manual,
				replayable: letter?.hasPayload ?? (stored || item !== undefined),
				retryMinutes: report.retryMinutes ?? RETRY_MINUTES,
				now: clock.now,
			});
	const { class: kind, attempts, tries, history, nextTryAt } = standing;
	const { node = origin.node, ...diagnosis } = cleanDiagnosis(
		(keepsLetter && history.at(-1)) || failure,
	);
	const chosenBefore =
		letter && letter.severity !== getDefaultSeverity(letter.class, letter.reason);
	return {
		subject,
		report: reportId,
		keyId: key?.id ?? report.about?.id,
		scope: key?.scope ?? report.about?.scope,
		queue: report.queue ?? letter?.queue ?? key?.scope ?? report.fallbackQueue,
		severity:
			report.severity ??
			(chosenBefore ? letter.severity : getDefaultSeverity(kind, diagnosis.reason)),
		businessId: report.businessId ?? key?.businessId,
		diagnosis,
		standing: { class: kind, attempts, tries, history, nextTryAt, safeUntil: standing.safeUntil },
		origin: { ...origin, node },
		item,
		claimedBytes: key?.bytes ?? 0,
	};
}

interface Settlement {
	id: string;
	state: 'released' | 'uncertain';
	reported: boolean;
	/** Whether a later Dead Letter Write may still need the key's copy of the item. */
	keepsItem: boolean;
	safeUntil: Date | null;
}

async function settleKeys(tx: Session, settlements: Settlement[]): Promise<void> {
	if (settlements.length === 0) return;
	await tx.query(
		`UPDATE ${tx.schema}.reliability_keys k
		SET state = s.state, reported = k.reported OR s.reported, in_doubt = s.state = 'uncertain',
			safe_until = s.safe_until, lease_until = NULL, settled_at = now(),
			expires_at = now() + make_interval(secs => retention_seconds),
			payload = CASE WHEN s.keeps_item THEN payload END, files = CASE WHEN s.keeps_item THEN files END,
			context = CASE WHEN s.keeps_item THEN context END
		FROM ${givenSql('$1::uuid[]', '$2::text[]', '$3::boolean[]', '$4::boolean[]', '$5::timestamptz[]')}
			s (id, state, reported, keeps_item, safe_until)
		WHERE ${isSql('k.id', 's.id')}`,
		columns(
			settlements,
			(s) => s.id,
			(s) => s.state,
			(s) => s.reported,
			(s) => s.keepsItem,
			(s) => s.safeUntil,
		),
	);
}

function findReplayedLetter(
	{ replay }: Report,
	byId: Map<number, OpenLetter>,
): OpenLetter | undefined {
	const letter = replay && byId.get(replay.id);
	const isGenuine =
		letter && (replay.isTrusted || [letter.leaseToken, letter.report].includes(replay.token));
	return isGenuine ? letter : undefined;
}

/** Writes letters and settles their keys, inside the caller's transaction. Results follow `reports`. */
export async function fileReports(tx: Session, reports: Report[]): Promise<Filed[]> {
	if (reports.length === 0) return [];
	const keys = await lockKeys(
		tx,
		reports.flatMap(({ claim }) => claim?.id ?? []),
	);
	const open = await lockOpenLetters(
		tx,
		reports.flatMap(({ subject, claim }) => (claim ? [subject, claim.id] : subject)),
		reports.flatMap(({ replay }) => replay?.id ?? []),
	);
	const bySubject = new Map(open.map((letter) => [letter.subject, letter]));
	const byId = new Map(open.map((letter) => [letter.id, letter]));
	const askedAt = Date.now();
	const [{ now }] = (await tx.query<{ now: Date }>('SELECT clock_timestamp() AS now')) as [
		{ now: Date },
	];

	// Measured from before the query, the offset can only lengthen a Retry-After.
	const clock = { now, offsetMs: now.getTime() - askedAt };
	const dropped: string[] = [];
	const drafts = new Map<string, Draft>();
	const settlements = new Map<string, Settlement>();
	const outcomes: Array<Filed & { subject?: string }> = [];
	for await (const report of paced(reports)) {
		const row = report.claim && keys.get(report.claim.id);
		const role = ownership(report, row);
		if (role === 'superseded') {
			outcomes.push({ superseded: true, key: row });
			continue;
		}
		const key = role === 'owner' ? row : undefined;
		const replayed = findReplayedLetter(report, byId);
		const subject = key?.id ?? replayed?.subject ?? report.subject;
		const reportId = key?.token ?? (replayed ? report.replay!.token : report.subject);
		const letter = bySubject.get(subject);
		const lettered = !key || needsLetter(report, key, letter);

		// A replay that has taken the letter since this failure was first heard of is left alone.
		const stale = letter?.status === 'in_progress' && letter.report === reportId;
		const draft = drafts.get(subject);
		const addsDoubt = report.failure.class === 'unknown' && draft?.standing.class !== 'unknown';
		if (lettered && !stale && (!draft || addsDoubt)) {
			drafts.set(subject, await draftOf(report, subject, reportId, clock, key, letter));
		}
		const standing = drafts.get(subject)?.standing ?? letter;
		const inDoubt = standing?.class === 'unknown';
		if (key && !(report.keepsClaim && key.state === 'pending')) {
			settlements.set(key.id, {
				id: key.id,
				state: inDoubt ? 'uncertain' : 'released',
				reported: report.kind === undefined,
				keepsItem: !lettered && report.kind === 'release',
				safeUntil: inDoubt ? standing.safeUntil : key.safeUntil,
			});
		}
		if (letter && report.letterPolicy === 'drop' && !inDoubt) dropped.push(subject);
		outcomes.push({
			key: key && (settlements.get(key.id) ?? key),
			subject: lettered ? subject : undefined,
		});
	}

	const ids = await writeLetters(tx, [...drafts.values()]);
	await closeLetters(tx, dropped, 'discard', 'Claim', 'The workflow filtered the item out');
	await settleKeys(tx, [...settlements.values()]);
	return outcomes.map(({ subject, ...filed }) => {
		if (!subject) return filed;
		const draft = drafts.get(subject);
		const letter = draft
			? { ...draft, ...draft.standing, id: ids.get(subject)! }
			: bySubject.get(subject)!;
		const { id, queue, severity, class: kind, attempts, nextTryAt } = letter;
		return { ...filed, letter: { id, queue, severity, class: kind, attempts, nextTryAt } };
	});
}
