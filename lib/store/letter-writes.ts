import type { Diagnosis } from '../policy/classify.ts';
import type { LetterStatus, Severity, Standing } from '../policy/letter.ts';
import type { Origin } from '../policy/origin.ts';
import { readFileColumn, sizeOf, type StoredItem } from '../policy/payload.ts';
import { checkedSql } from './lookup.ts';
import { bySize, columns, lines, linesSql, type Session } from './session.ts';

export interface OpenLetter extends Standing {
	id: number;
	/** What the letter is about: a key, or one item of one execution. One letter is open per subject. */
	subject: string;
	/** The run that last reported on it, so that hearing of one failure twice counts once. */
	report: string;
	queue: string;
	status: LetterStatus;
	severity: Severity;
	reason: string;
	manual: boolean;
	hasPayload: boolean;
	leaseToken: string | null;
	workflowId: string | null;
	workflowName: string | null;
}

export async function lockOpenLetters(
	tx: Session,
	subjects: string[],
	ids: number[],
): Promise<OpenLetter[]> {
	return await tx.query(
		`SELECT id::float8, subject, report, queue, status, class, severity, reason, attempts, tries, history, manual,
			safe_until AS "safeUntil", next_try_at AS "nextTryAt", lease_token AS "leaseToken",
			payload IS NOT NULL AS "hasPayload", workflow_id AS "workflowId", workflow_name AS "workflowName"
		FROM ${tx.schema}.reliability_letters l
		WHERE ${checkedSql('closed_at IS NULL')} AND id = ANY($2::bigint[] || ARRAY(
			SELECT id FROM ${tx.schema}.reliability_letters WHERE subject = ANY($1::uuid[]) AND closed_at IS NULL
		))
		ORDER BY l.id FOR UPDATE`,
		[subjects, ids],
	);
}

export interface Draft {
	subject: string;
	report: string;
	keyId?: string;
	scope?: string;
	queue: string;
	severity: Severity;
	businessId?: string | null;
	diagnosis: Diagnosis;
	standing: Standing;
	origin: Origin;
	/** Absent where the letter has its item already, or takes the one that Claim stored. */
	item?: StoredItem;
	/** The size of the item that Claim stored. */
	claimedBytes?: number;
}

/** All that like failures have in common, as JSON. A batch mostly repeats a few of these. */
function circumstancesOf({ scope, queue, severity, diagnosis, standing, origin }: Draft): string {
	const { reason, message, status } = diagnosis;
	return JSON.stringify({
		scope,
		queue,
		severity,
		reason,
		message,
		status,
		...standing,
		...origin,
	});
}

/** Opens a letter for each subject, or brings its open one up to date. Returns the IDs by subject. */
export async function writeLetters(tx: Session, drafts: Draft[]): Promise<Map<string, number>> {
	const ids = new Map<string, number>();
	const size = ({ item, claimedBytes = 0 }: Draft) => sizeOf(item) + claimedBytes + 1000;
	for (const part of bySize(drafts, size)) {
		const distinct = new Map<string, number>();
		const numberOf = (draft: Draft) =>
			distinct.getOrInsert(circumstancesOf(draft), distinct.size + 1);
		const values = columns(
			part,
			numberOf,
			(d) => d.subject,
			(d) => d.report,
			(d) => d.keyId,
			(d) => d.businessId,
		);
		const rows = await tx.query<{ id: number; subject: string }>(
			`INSERT INTO ${tx.schema}.reliability_letters AS l (
				subject, report, key_id, scope, queue, severity, business_id, class, reason, message, status_code,
				attempts, tries, history, safe_until, next_try_at, workflow_id, workflow_name, execution_id,
				execution_url, node, manual, payload, files, context
			)
			SELECT subject, report, key_id, c.scope, queue, severity, d.business_id, class, reason, message, status,
				attempts, tries, history, "safeUntil", "nextTryAt", "workflowId", "workflowName", "executionId",
				"executionUrl", node, manual, coalesce(item, k.payload), CASE WHEN item IS NULL THEN k.files ELSE d.files END,
				CASE WHEN item IS NULL THEN k.context ELSE d.context::jsonb END
			FROM unnest($1::int[], $2::uuid[], $3::uuid[], $4::uuid[], $5::text[], ${linesSql('$6')}, ${linesSql('$7')}, ${linesSql('$9')})
				WITH ORDINALITY d (number, subject, report, key_id, business_id, item, files, context, position)
			JOIN ROWS FROM (json_to_recordset($8) AS (
				scope text, queue text, severity text, class text, reason text, message text, status int, attempts int,
				tries int, history jsonb, "safeUntil" timestamptz, "nextTryAt" timestamptz, "workflowId" text,
				"workflowName" text, "executionId" text, "executionUrl" text, node text, manual boolean
			)) WITH ORDINALITY c ON c.ordinality = d.number
			LEFT JOIN LATERAL (
				SELECT payload, files, context FROM ${tx.schema}.reliability_keys WHERE id = d.subject AND item IS NULL LIMIT 1
			) k ON true
			ORDER BY position
			ON CONFLICT (subject) WHERE closed_at IS NULL DO UPDATE SET (
				report, queue, severity, class, reason, message, status_code, attempts, tries, history, safe_until,
				next_try_at, workflow_id, workflow_name, execution_id, execution_url, node
			) = (
				excluded.report, excluded.queue, excluded.severity, excluded.class, excluded.reason, excluded.message,
				excluded.status_code, excluded.attempts, excluded.tries, excluded.history, excluded.safe_until,
				excluded.next_try_at, excluded.workflow_id, excluded.workflow_name, excluded.execution_id,
				excluded.execution_url, excluded.node
			), business_id = coalesce(l.business_id, excluded.business_id),
				status = 'pending', lease_token = NULL, lease_until = NULL, updated_at = now()
			RETURNING id::float8, subject`,
			[
				...values,
				lines(part, (d) => d.item?.payload()),
				lines(await readFileColumn(part.map(({ item }) => item)), (files) => files),
				`[${[...distinct.keys()].join()}]`,
				lines(part, (d) => d.item?.context),
			],
		);
		for (const { subject, id } of rows) ids.set(subject, id);
	}
	return ids;
}

const CLOSED =
	'closed_at = now(), updated_at = now(), next_try_at = NULL, lease_token = NULL, lease_until = NULL';

/** SQL that closes letter `l` as resolved by the SQL value `by`. */
export const resolvedSql = (by: string) =>
	`status = 'resolved', ${CLOSED}, actions = l.actions || jsonb_build_object('action', 'resolve', 'by', ${by}, 'at', now())`;

/** Closes the open letters of `subjects` without changing their keys, which the caller has locked. */
export async function closeLetters(
	tx: Session,
	subjects: string[],
	action: 'resolve' | 'discard',
	by: string,
	note?: string,
): Promise<void> {
	if (subjects.length === 0) return;
	await tx.query(
		`UPDATE ${tx.schema}.reliability_letters SET status = $2, ${CLOSED},
			actions = actions || ($3::jsonb || jsonb_build_object('at', now()))
		WHERE subject = ANY($1::uuid[]) AND closed_at IS NULL`,
		[subjects, action === 'resolve' ? 'resolved' : 'discarded', { action, by, note }],
	);
}
