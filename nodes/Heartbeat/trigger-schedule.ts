import type { IExecuteFunctions } from 'n8n-workflow';
import { isBuiltInNode } from '../../lib/core/analyzer/workflow-json.ts';
import { readCron, type Schedule } from '../../lib/policy/schedule.ts';
import { UNIT_SECONDS } from '../../lib/policy/time-units.ts';

interface Rule {
	field?: string;
	expression?: string;
	triggerAtMinute?: number;
	triggerAtHour?: number;
	triggerAtDay?: number[];
	[interval: `${string}Interval`]: number | undefined;
}

const HOUR = 3600;

function scheduleOf(rule: Rule, zone: string): Schedule {
	const field = rule.field ?? 'days';
	if (field === 'cronExpression') return { cron: readCron(rule.expression, 'Expression'), zone };
	const every = Number(rule[`${field}Interval`] ?? 1);
	// n8n picks a time of its own where none is set, so the latest one is assumed.
	const { triggerAtMinute: minute = 59, triggerAtHour: hour = 23, triggerAtDay: days = [] } = rule;
	const cron = (text: string) => ({ cron: readCron(text, 'Trigger Rules'), zone });
	if (field === 'hours' && 24 % every === 0) return cron(`${minute} */${every} * * *`);
	if (field === 'days' && every === 1) return cron(`${minute} ${hour} * * *`);
	if (field === 'weeks' && every === 1) return cron(`${minute} ${hour} * * ${days.join() || '*'}`);

	const unit = UNIT_SECONDS[field] ?? 0;
	if (!(every * unit > 0)) throw new RangeError('The interval is not a fixed number');
	// A clock change can lengthen a period by an hour.
	return { everySeconds: every * unit + (unit >= HOUR ? HOUR : 0) };
}

/** The first rule of a Schedule Trigger that leads to this node, where it can be read. */
export function triggerSchedule(context: IExecuteFunctions): Schedule | undefined {
	const trigger = context
		.getParentNodes(context.getExecuteData().node.name, { includeNodeParameters: true })
		.find((node) => isBuiltInNode(node, 'scheduleTrigger'));
	const rule = (trigger?.parameters?.rule as { interval?: Rule[] } | undefined)?.interval?.[0];
	try {
		return rule && scheduleOf(rule, context.getTimezone());
	} catch {
		return undefined;
	}
}
